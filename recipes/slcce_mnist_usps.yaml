# SLC_CE on MNIST-USPS, with half of the samples incomplete.
extends: slcce_scene15.yaml
views: {use: mnist_usps}
select_views: null
transforms: [{use: hellinger}, {use: pca, dims: 40, whiten: 0.5}]
