# GLOCAL on IAPRTC12, with the settings of its Corel5k recipe.
extends: glocal_corel5k.yaml
views: {use: iaprtc12}
