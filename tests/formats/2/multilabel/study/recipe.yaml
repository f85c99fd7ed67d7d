task: multilabel
views: {use: file, path: ../data.npz}
grid:
  model:
  - use: network
    width: 4
    train: {epochs: 3}
    graph: knn_graph
  - use: dmhnf
    width: 4
    graph: {k: 3}
    label_vote: 0.6
    train: {epochs: 3}
  - kernel_ridge
  - use: sip
    hidden: []
    width: 4
    train: {epochs: 3}
    losses:
      label_prototypes:
        hidden: []
  - {use: naim3l, iterations: 3}
  - {use: glocal, rank: 2, warm_up: 2, iterations: 1}
  - dm2l
  - cdmm
  - {use: lvsl, iterations: 2}
