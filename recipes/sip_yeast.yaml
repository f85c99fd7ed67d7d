# SIP on Yeast at its settings for Corel5k, stopped once 20 epochs bring no better validation score.
extends: protocol_yeast.yaml
model:
  use: sip
  train: {patience: 20}
