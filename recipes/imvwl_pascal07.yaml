# iMVWL on Pascal07, with the settings chosen on Corel5k.
extends: imvwl_corel5k.yaml
views: {use: pascal07}
