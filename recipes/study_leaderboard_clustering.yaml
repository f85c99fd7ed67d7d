# Every clustering method on UCI Handwritten, with the same masks. It needs no download.
extends: protocol_handwritten.yaml
grid:
  method:
    kernel_clustering: {extends: auto_clustering.yaml}
    cbg: {extends: cbg_handwritten.yaml}
    pimvc: {extends: pimvc_handwritten.yaml}
    scsl: {extends: scsl_handwritten.yaml}
    slcce: {extends: slcce_handwritten.yaml}
    vital: {extends: vital_handwritten.yaml}
    divide: {extends: divide_handwritten.yaml}
    cpspan: {extends: cpspan_handwritten.yaml}
    dvimc: {extends: dvimc_handwritten.yaml}
    apadc: {extends: apadc_handwritten.yaml}
    completer: {extends: completer_handwritten.yaml}
    dcp:
      extends: completer_handwritten.yaml
      model: {scheme: complete_graph, losses: {reconstruction: {weight: 0.025}}}  # 0.1 / (6 - 2)
refit: false
seeds: [5, 6, 7]
