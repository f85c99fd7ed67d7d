# A method from a recipe alone: SLC_CE's fuser in a multi-label network.
extends: quickstart.yaml
model:
  fuser: {use: adaptive}
