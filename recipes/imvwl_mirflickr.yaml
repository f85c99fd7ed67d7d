# iMVWL on Mirflickr, with the settings chosen on Corel5k.
extends: imvwl_corel5k.yaml
views: {use: mirflickr}
