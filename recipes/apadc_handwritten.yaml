# APADC on the six views of UCI Handwritten, with half of the samples incomplete.
extends: protocol_handwritten.yaml
model: {use: apadc}
