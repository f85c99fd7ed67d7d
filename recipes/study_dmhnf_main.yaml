# DMHNF's first table, with the baselines that we have. Its last column is the time.
extends: protocol_missing.yaml
grid:
  views: [corel5k, pascal07, espgame, iaprtc12, mirflickr]
  method:
    imvwl: {extends: imvwl_corel5k.yaml}
    dicnet: {extends: dicnet_corel5k.yaml}
    dmhnf: {extends: dmhnf_corel5k.yaml}
