# CDMM on Yeast at its default settings.
extends: protocol_yeast.yaml
model: {use: cdmm}
