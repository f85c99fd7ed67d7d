# COMPLETER on Scene-15 with narrow layers, short codes and half-whitened input.
extends: completer_scene15.yaml
transforms: [{use: hellinger}, {use: standardize}, {use: pca, whiten: 0.5}, {use: minmax}]
model:
  hidden: [256, 256, 256]
  width: 24
  losses: {dual_prediction: {start: 20}}
  train: {epochs: 100, lr: 1e-3}
