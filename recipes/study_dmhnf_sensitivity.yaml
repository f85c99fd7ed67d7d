# DMHNF on Corel5k against the weights of its second and third losses.
extends: dmhnf_corel5k.yaml
grid:
  model.losses.structure_discrepancy.weight: [0.0001, 0.001, 0.01, 0.1]
  model.losses.filter_agreement.weight: [0.001, 0.01, 0.1, 1.0]
seeds: [0, 1, 2]
