# A method from a recipe alone: DMHNF's noise-filtered loss on DICNet.
extends: dicnet_yeast.yaml
corruptors:
  - {use: missing_views, rate: 0.5, scheme: per_sample}
  - {use: label_noise, rate: 0.2}
model:
  losses:
    - {use: filtered_bce}
    - {use: view_contrastive, weight: 0.001}
    - {use: reconstruction, weight: 0.1, rows: batch}
seeds: [0]
