# iMVWL on Yeast, with settings chosen on validation rows.
extends: protocol_yeast.yaml
model: {use: imvwl, rank: 128, alpha: 0.001, beta: 0.0001, ridge: 2.0}
