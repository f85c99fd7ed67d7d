# DMHNF on Mirflickr with half of each view hidden, 20% false positives and 20% false negatives.
extends: [dmhnf_mirflickr.yaml, protocol_noisy.yaml]
