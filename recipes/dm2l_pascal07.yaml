# DM2L on Pascal07, with the settings of its Corel5k recipe.
extends: dm2l_corel5k.yaml
views: {use: pascal07}
