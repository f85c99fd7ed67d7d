# DVIMC on the six views of UCI Handwritten, with half of the samples incomplete.
extends: protocol_handwritten.yaml
model:
  use: dvimc
  losses: {dvimc_coherence: {weight: 5}}  # The authors' value for Caltech's feature views.
