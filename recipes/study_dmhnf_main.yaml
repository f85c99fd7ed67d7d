# DMHNF's first table, with all its comparators. Its last column is the time.
# On each data set, a method has the settings of its recipe for that set.
extends: protocol_missing.yaml
grid:
  views: [corel5k, pascal07, espgame, iaprtc12, mirflickr]
  method:
    glocal: {extends: "glocal_{views}.yaml"}
    cdmm: {extends: "cdmm_{views}.yaml"}
    dm2l: {extends: "dm2l_{views}.yaml"}
    lvsl: {extends: "lvsl_{views}.yaml"}
    imvwl: {extends: "imvwl_{views}.yaml"}
    naim3l: {extends: "naim3l_{views}.yaml"}
    dicnet: {extends: "dicnet_{views}.yaml"}
    sip: {extends: "sip_{views}.yaml"}
    dmhnf: {extends: "dmhnf_{views}.yaml"}
