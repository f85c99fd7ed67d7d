# COMPLETER at its authors' settings on NoisyMNIST. Not yet run on that data.
extends: completer_scene15.yaml
views: {use: noisy_mnist}
select_views: null
model: {width: 64}
