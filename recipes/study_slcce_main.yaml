# SLC_CE's main table with its ten comparators: four data sets at four missing rates.
# Each comparator has its default settings and scaling on every data set.
grid:
  extends:
    - slcce_scene15.yaml
    - slcce_mnist_usps.yaml
    - slcce_aloi100.yaml
    - slcce_noisy_mnist.yaml
  method:
    slcce: {}
    completer: {model: completer, transforms: [minmax]}
    dcp: {model: {use: completer, scheme: complete_graph}, transforms: [minmax]}
    cbg: {model: cbg, transforms: [normalize]}
    pimvc: {model: pimvc, transforms: [normalize]}
    scsl: {model: scsl, transforms: [normalize]}
    cpspan: {model: cpspan, transforms: [minmax]}
    apadc: {model: apadc, transforms: [minmax]}
    divide: {model: divide, transforms: [standardize]}
    dvimc: {model: dvimc, transforms: [standardize]}
    vital: {model: vital, transforms: [minmax]}
  corruptors.missing_views.rate: [0.1, 0.3, 0.5, 0.7]
