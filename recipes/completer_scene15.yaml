# COMPLETER at its authors' settings on two views of Scene-15, with half of the samples incomplete.
task: clustering
views: {use: scene15}
select_views: [0, 1]
corruptors:
  - {use: missing_views, rate: 0.5, scheme: per_sample}
transforms: []
model:
  use: completer
  hidden: [1024, 1024, 1024]
  width: 128
  losses:
    - {use: mutual_information, alpha: 9}
    - {use: reconstruction, weight: 0.1}
    - {use: dual_prediction, weight: 0.1, start: 100}
  train: {epochs: 500, batch_size: 256, lr: 1e-4}
seeds: [5, 6, 7, 8, 9]
