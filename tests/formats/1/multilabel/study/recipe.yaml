task: multilabel
views: {use: file, path: ../data.npz}
grid:
  model:
  - prior
  - use: network
    width: 4
    graph: knn_graph
    fuser: adaptive
    train: {epochs: 4}
  - use: dmhnf
    width: 4
    graph: {k: 3}
    label_vote: 0.6
    train: {epochs: 4}
  - use: dicnet
    relative_widths: []
    widths: [4]
    train: {epochs: 4}
  - {use: imvwl, rank: 3, iterations: 4}
  - kernel_ridge
  - use: ensemble
    members:
    - prior
    - use: network
      width: 4
      train: {epochs: 4}
    min_validation: 2
