# A method from a recipe alone: DMHNF's hypergraph with DICNet's contrastive loss.
extends: quickstart.yaml
model:
  graph: {use: knn_hypergraph}
  losses: [{use: masked_bce}, {use: view_contrastive, weight: 0.001}]
