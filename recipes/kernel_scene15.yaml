# The model of auto_clustering on the first two views of Scene-15, with half of the samples incomplete.
extends: [auto_clustering.yaml, protocol_scene15.yaml]
refit: false
