# DICNet on IAPRTC12 at its authors' supervised settings.
extends: dicnet_corel5k.yaml
views: {use: iaprtc12}
