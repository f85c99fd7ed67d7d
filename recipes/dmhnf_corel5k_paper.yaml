# DMHNF on Corel5k in the reading closest to its paper: view by view, with none of our additions.
extends: dmhnf_corel5k.yaml
model:
  variant: view_by_view
  batch_norm: false
  graph: {k: 10, temperature: null}
  compare_on: all_rows
  retain: 0.5
  vote: 0
  label_vote: 0
  losses: {filtered_bce: {cleaning: 0, unknown_weight: 0}}
  train: {lr: 5e-3}
