# DMHNF's first table, with all its comparators. Its last column is the time.
# Every method keeps the settings of its Corel5k recipe on the other four sets.
extends: protocol_missing.yaml
grid:
  views: [corel5k, pascal07, espgame, iaprtc12, mirflickr]
  method:
    glocal: {extends: glocal_corel5k.yaml}
    cdmm: {extends: cdmm_corel5k.yaml}
    dm2l: {extends: dm2l_corel5k.yaml}
    lvsl: {extends: lvsl_corel5k.yaml}
    imvwl: {extends: imvwl_corel5k.yaml}
    naim3l: {extends: naim3l_corel5k.yaml}
    dicnet: {extends: dicnet_corel5k.yaml}
    sip: {extends: sip_corel5k.yaml}
    dmhnf: {extends: dmhnf_corel5k.yaml}
