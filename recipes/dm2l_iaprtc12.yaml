# DM2L on IAPRTC12, with the settings of its Corel5k recipe.
extends: dm2l_corel5k.yaml
views: {use: iaprtc12}
