# The model of auto_multilabel on Corel5k, with half of each view and half of the training labels hidden.
extends: [auto_multilabel.yaml, protocol_missing.yaml]
views: {use: corel5k}
refit: false
