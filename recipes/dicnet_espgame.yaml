# DICNet on ESPGame at its authors' supervised settings.
extends: dicnet_corel5k.yaml
views: {use: espgame}
