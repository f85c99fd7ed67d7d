# DMHNF on Corel5k with half of each view hidden, 20% false positives and 20% false negatives.
extends: [dmhnf_corel5k.yaml, protocol_noisy.yaml]
