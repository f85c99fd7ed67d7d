task: regression
views: {use: file, path: ../data.npz}
grid:
  model:
  - prior
  - use: ensemble
    members:
    - prior
    - use: network
      width: 4
      train: {epochs: 3}
    min_validation: 2
  - kernel_ridge
