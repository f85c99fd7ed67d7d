# DICNet on Pascal07 at its authors' supervised settings.
extends: dicnet_corel5k.yaml
views: {use: pascal07}
