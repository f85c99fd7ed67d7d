# DMHNF on Corel5k with half of each view and half of the training labels hidden.
extends: protocol_missing.yaml
views: {use: corel5k}
transforms: [{use: hellinger}, {use: pca, dims: 256, whiten: 0.5}, {use: normalize}]
model: {use: dmhnf, label_vote: 0.6}
