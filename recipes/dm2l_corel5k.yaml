# DM2L on Corel5k's raw histograms, at the default settings of its authors' code.
extends: protocol_missing.yaml
views: {use: corel5k}
transforms: []
model: {use: dm2l}
