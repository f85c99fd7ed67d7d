# SLC_CE on NoisyMNIST, with half of the samples incomplete. Not yet run on that data.
extends: slcce_mnist_usps.yaml
views: {use: noisy_mnist}
transforms: [{use: pca, dims: 64, whiten: 0.5}]
model:
  train: {batch_size: 1024}
