# GLOCAL on Pascal07, with the settings of its Corel5k recipe.
extends: glocal_corel5k.yaml
views: {use: pascal07}
