# LVSL on ESPGame, with the settings of its Corel5k recipe.
extends: lvsl_corel5k.yaml
views: {use: espgame}
