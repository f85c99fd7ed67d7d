# A base to extend: half of each view and half of the training labels hidden, five seeds.
task: multilabel
split: {train: 0.7, validation: 0.15}
corruptors:
  - {use: missing_views, rate: 0.5, scheme: per_view}
  - {use: missing_labels, rate: 0.5}
seeds: [0, 1, 2, 3, 4]
