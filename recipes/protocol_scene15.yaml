# A base to extend: the first two views of Scene-15, with half of the samples incomplete.
task: clustering
views: {use: scene15}
select_views: [0, 1]
corruptors:
  - {use: missing_views, rate: 0.5, scheme: per_sample}
seeds: [5, 6, 7, 8, 9]
