# A base to extend: Yeast, with half of the samples lacking a view and half of the labels hidden.
extends: protocol_missing.yaml
views: {use: yeast}
corruptors:
  - {use: missing_views, rate: 0.5, scheme: per_sample}
  - {use: missing_labels, rate: 0.5}
