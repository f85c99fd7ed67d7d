# NAIM3L on Corel5k at its authors' settings.
extends: protocol_missing.yaml
views: {use: corel5k}
transforms: [{use: pca, dims: 50}, normalize]
model: {use: naim3l}
