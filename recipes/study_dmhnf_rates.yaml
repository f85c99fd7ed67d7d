# DMHNF on Corel5k against the rates of missing views and of label noise.
extends: dmhnf_corel5k_noisy.yaml
grid:
  corruptors.missing_views.rate: [0.0, 0.3, 0.5, 0.7]
  corruptors.label_noise.rate: [0.0, 0.1, 0.2, 0.3, 0.4]
