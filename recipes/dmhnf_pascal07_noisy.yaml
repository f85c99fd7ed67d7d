# DMHNF on Pascal07 with half of each view hidden, 20% false positives and 20% false negatives.
extends: [dmhnf_pascal07.yaml, protocol_noisy.yaml]
