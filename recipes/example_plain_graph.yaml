# A method from a recipe alone: a plain neighbour graph in DMHNF.
extends: dmhnf_yeast.yaml
model:
  graph: {use: knn_graph}
seeds: [0]
