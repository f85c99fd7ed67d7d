# DM2L on Mirflickr, with the settings of its Corel5k recipe.
extends: dm2l_corel5k.yaml
views: {use: mirflickr}
