# DICNet on Mirflickr at its authors' supervised settings.
extends: dicnet_corel5k.yaml
views: {use: mirflickr}
