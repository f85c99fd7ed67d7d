# SLC_CE on Scene-15 at its paper's stated settings, with none of this project's departures.
extends: slcce_scene15.yaml
transforms: [{use: minmax}]
model:
  hidden: [500, 2000, 2000]
  decoder: [2000, 2000, 500]
  width: 10
  normalize: false
  noise: 0
  warm_up: 0.25
  cluster_start: random
  interaction: {expansion: 4, initial_gain: 1}
  losses:
    - {use: reconstruction}
    - {use: feature_consistency, weight: 0.01, temperature: 1, before_attention: 0, after_attention: 1}
    - {use: label_consistency, weight: 1, temperature: 1, before_attention: 1, after_attention: 1}
  train: {epochs: 200, batch_size: 256, lr: 1e-4, schedule: constant}
