# DICNet on Corel5k at its authors' supervised settings, which are the model's defaults.
extends: protocol_missing.yaml
views: {use: corel5k}
model: {use: dicnet}
