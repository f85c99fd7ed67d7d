# SLC_CE on Scene-15 against the weights of its two consistency losses.
extends: slcce_scene15.yaml
grid:
  model.losses.feature_consistency.weight: [0.01, 0.1, 1.0, 10.0]
  model.losses.label_consistency.weight: [0.01, 0.1, 1.0, 10.0]
seeds: [5, 6, 7]
