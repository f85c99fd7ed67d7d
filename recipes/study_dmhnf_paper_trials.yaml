# Six trials of DMHNF's paper reading, as many as the narrow DICNet had. None adds a vote or cleans labels.
# Choose among them with `mvp compare --validation`.
extends: dmhnf_corel5k_paper.yaml
model: {batch_norm: true, dropout: 0.2, retain: 0.5, graph: {k: 10}, train: {lr: 1e-2, epochs: 100}}
grid:
  trial:
    plain: {model.batch_norm: false, model.dropout: 0.4, model.train.lr: 5e-3}
    faster: {model.batch_norm: false}
    normalised: {}
    more_dropout: {model.dropout: 0.4}
    wider_graph: {model.graph.k: 20, model.retain: 0.7}
    longer: {model.dropout: 0.4, model.train.epochs: 200}
seeds: [0]
