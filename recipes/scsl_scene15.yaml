# SCSL on the first two views of Scene-15, with half of the samples incomplete.
extends: protocol_scene15.yaml
model: {use: scsl}
