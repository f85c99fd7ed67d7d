# A base to extend: half of each view hidden, 20% false positives and 20% false negatives.
extends: protocol_missing.yaml
corruptors:
  - {use: missing_views, rate: 0.5, scheme: per_view}
  - {use: label_noise, rate: 0.2, scheme: count_matched}
