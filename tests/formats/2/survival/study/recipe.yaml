task: survival
views: {use: file, path: ../data}
grid:
  model:
  - use: network
    width: 4
    train: {epochs: 3}
  - kernel_cox
