# COMPLETER's pairwise form on the six views of UCI Handwritten, with half of the samples incomplete.
task: clustering
views: {use: handwritten}
corruptors:
  - {use: missing_views, rate: 0.5, scheme: per_sample}
model:
  use: completer
  losses: {reconstruction: {weight: 0.033}}  # 0.1 x 2 / 6 views
seeds: [5, 6, 7, 8, 9]
