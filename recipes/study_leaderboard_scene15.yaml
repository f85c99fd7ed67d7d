# Every clustering method on the first two views of Scene-15, with the same masks.
extends: protocol_scene15.yaml
grid:
  method:
    apadc: {extends: apadc_scene15.yaml}
    dvimc: {extends: dvimc_scene15.yaml}
    completer: {extends: completer_scene15.yaml}
    completer_narrow: {extends: completer_scene15_fast.yaml}
    cpspan: {extends: cpspan_scene15.yaml}
    divide: {extends: divide_scene15.yaml}
    vital: {extends: vital_scene15.yaml}
    slcce_paper: {extends: slcce_scene15_paper.yaml}
    slcce: {extends: slcce_scene15.yaml}
    kernel_clustering: {extends: kernel_scene15.yaml}
    cbg: {extends: cbg_scene15.yaml}
    pimvc: {extends: pimvc_scene15.yaml}
    scsl: {extends: scsl_scene15.yaml}
refit: false
seeds: [5, 6, 7]
