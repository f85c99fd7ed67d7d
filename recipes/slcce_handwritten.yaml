# SLC_CE on the six views of UCI Handwritten, with half of the samples incomplete.
extends: slcce_scene15.yaml
views: {use: handwritten}
select_views: null
transforms: [{use: standardize}, {use: pca, dims: 64, whiten: 0.5}]
