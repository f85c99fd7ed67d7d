# DMHNF on Corel5k in the reading closest to its paper: view by view, with none of our additions.
# Its dropout and learning rate are the best of study_dmhnf_paper_trials, on validation rows.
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
  dropout: 0.2
  train: {lr: 1e-2}
