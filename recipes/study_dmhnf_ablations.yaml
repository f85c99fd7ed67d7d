# DMHNF's four ablations, on Corel5k with noisy labels.
extends: dmhnf_corel5k_noisy.yaml
grid:
  variant:
    whole: {}
    ordinary graphs: {model.graph: knn_graph}
    no filter: {model.losses.filtered_bce.filters: none}
    one filter: {model.losses.filtered_bce.filters: shared}
    semantic hypergraph alone: {model.losses.filtered_bce.hypergraphs: semantic}
