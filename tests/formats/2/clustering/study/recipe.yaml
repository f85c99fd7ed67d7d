task: clustering
views: {use: file, path: ../data.npz}
grid:
  model:
  - kernel_clustering
  - cbg
  - pimvc
  - scsl
  - use: cpspan
    hidden: [4]
    width: 4
    train:
      stages:
        pretrain: {epochs: 2}
        align: {epochs: 2}
  - use: apadc
    hidden: [4]
    width: 4
    train: {epochs: 3}
  - use: divide
    hidden: [4]
    width: 4
    train: {epochs: 3}
    predictor: [4]
  - use: dvimc
    hidden: [4]
    width: 4
    train:
      stages:
        pretrain: {epochs: 2}
        cluster: {epochs: 2}
  - use: vital
    hidden: [4]
    width: 4
    train:
      stages:
        align: {epochs: 2}
        rectify: {epochs: 2}
