# NAIM3L on Yeast at its default settings.
extends: protocol_yeast.yaml
model: {use: naim3l}
