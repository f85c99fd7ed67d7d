# Every multi-label method on Corel5k, on the same splits and masks.
extends: protocol_missing.yaml
views: {use: corel5k}
grid:
  method:
    sip: {extends: sip_corel5k.yaml}
    dicnet: {extends: dicnet_corel5k.yaml}
    dicnet_narrow: {extends: dicnet_corel5k_fast.yaml}
    dmhnf_paper: {extends: dmhnf_corel5k_paper.yaml}
    dmhnf: {extends: dmhnf_corel5k.yaml}
    kernel_ridge: {extends: kernel_corel5k.yaml}
    quick: {extends: quick_multilabel.yaml}
    imvwl: {extends: imvwl_corel5k.yaml}
    naim3l: {extends: naim3l_corel5k.yaml}
    glocal: {extends: glocal_corel5k.yaml}
    dm2l: {extends: dm2l_corel5k.yaml}
    cdmm: {extends: cdmm_corel5k.yaml}
    lvsl: {extends: lvsl_corel5k.yaml}
    prior: {model: prior}
refit: false
