# DICNet on Corel5k in its paper's semi-supervised form: it also trains on held-out features.
extends: dicnet_corel5k.yaml
transductive: true
model:
  init: xavier
  # The authors divide by all entries here, of which 70% x 50% are known.
  losses: {masked_bce: {weight: 0.35}}
