task: clustering
views: {use: file, path: ../data.npz}
grid:
  model:
  - use: slcce
    hidden: [4]
    decoder: [4]
    width: 4
    train: {epochs: 10}
  - use: completer
    hidden: [4]
    width: 4
    losses:
      dual_prediction:
        start: 1
        hidden: [4]
    train: {epochs: 30, lr: 0.02}
  - kernel_clustering
