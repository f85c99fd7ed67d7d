# SLC_CE's main table, with the baseline that we have: four data sets at four missing rates.
grid:
  extends:
    - slcce_scene15.yaml
    - slcce_mnist_usps.yaml
    - slcce_aloi100.yaml
    - slcce_noisy_mnist.yaml
  method:
    slcce: {}
    completer: {model: completer, transforms: [minmax]}
  corruptors.missing_views.rate: [0.1, 0.3, 0.5, 0.7]
