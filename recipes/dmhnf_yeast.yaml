# DMHNF on Yeast, which ships in the package: the demo.
extends: protocol_yeast.yaml
model: {use: dmhnf}
