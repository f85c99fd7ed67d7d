# DM2L on Yeast at its default settings.
extends: protocol_yeast.yaml
model: {use: dm2l}
