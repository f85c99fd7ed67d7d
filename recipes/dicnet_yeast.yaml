# DICNet on Yeast, not as published: one hidden layer, a wider code, dropout and AdamW.
extends: protocol_yeast.yaml
model:
  use: dicnet
  relative_widths: []
  widths: [256]
  code_width: 64
  dropout: 0.5
  input_dropout: 0.2
  prior_bias: true
  losses: {view_contrastive: {weight: 0.1}}
  train: {optimizer: adamw, lr: 2e-3, weight_decay: 0.05, epochs: 80, patience: 15}
