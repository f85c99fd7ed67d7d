# Every multi-label method on Yeast, on the same splits and masks. It needs no download.
extends: protocol_yeast.yaml
grid:
  method:
    prior: {model: prior}
    network: {extends: quickstart.yaml}
    glocal: {extends: glocal_yeast.yaml}
    cdmm: {extends: cdmm_yeast.yaml}
    dm2l: {extends: dm2l_yeast.yaml}
    lvsl: {extends: lvsl_yeast.yaml}
    imvwl: {extends: imvwl_yeast.yaml}
    naim3l: {extends: naim3l_yeast.yaml}
    dicnet: {extends: dicnet_yeast.yaml}
    sip: {extends: sip_yeast.yaml}
    dmhnf: {extends: dmhnf_yeast.yaml}
    kernel_ridge: {extends: auto_multilabel.yaml}
refit: false
