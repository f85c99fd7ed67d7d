# DM2L on ESPGame, with the settings of its Corel5k recipe.
extends: dm2l_corel5k.yaml
views: {use: espgame}
