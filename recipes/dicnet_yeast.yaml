# DICNet on Yeast.
extends: protocol_yeast.yaml
model: {use: dicnet}
