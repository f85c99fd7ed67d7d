# LVSL on IAPRTC12, with the settings of its Corel5k recipe.
extends: lvsl_corel5k.yaml
views: {use: iaprtc12}
