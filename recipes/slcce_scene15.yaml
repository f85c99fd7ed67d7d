# SLC_CE on the first two views of Scene-15, with half of the samples incomplete.
task: clustering
views: {use: scene15}
select_views: [0, 1]
corruptors:
  - {use: missing_views, rate: 0.5, scheme: per_sample}
transforms: [{use: hellinger}, {use: standardize}, {use: pca, dims: 64, whiten: 0.75}]
model: {use: slcce}
seeds: [5, 6, 7, 8, 9]
