# DMHNF on IAPRTC12 with half of each view hidden, 20% false positives and 20% false negatives.
extends: [dmhnf_iaprtc12.yaml, protocol_noisy.yaml]
