# Six multi-label models on Yeast, at three missing rates. It needs no download.
extends: protocol_yeast.yaml
grid:
  method:
    prior: {model: prior}
    network: {extends: quickstart.yaml}
    imvwl: {extends: imvwl_yeast.yaml}
    dicnet: {extends: dicnet_yeast.yaml}
    dmhnf: {extends: dmhnf_yeast.yaml}
    kernel_ridge: {extends: auto_multilabel.yaml}
  corruptors.missing_views.rate: [0.1, 0.5, 0.9]
seeds: [0, 1, 2]
