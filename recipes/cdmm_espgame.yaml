# CDMM on ESPGame, with the settings of its Corel5k recipe.
extends: cdmm_corel5k.yaml
views: {use: espgame}
