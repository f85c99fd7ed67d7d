# DICNet on Corel5k, not as published: our transforms, narrower layers, dropout and AdamW.
extends: dicnet_corel5k.yaml
transforms: [hellinger, {use: pca, dims: 256, whiten: 0.5}, normalize]
model:
  relative_widths: []
  widths: [512]
  dropout: 0.5
  input_dropout: 0.2
  prior_bias: true
  losses: {view_contrastive: {weight: 0.01}, reconstruction: {weight: 1.0}}
  train: {optimizer: adamw, lr: 4e-3, weight_decay: 0.05, batch_size: 256, epochs: 60, patience: 15}
