# DMHNF on ESPGame with half of each view hidden, 20% false positives and 20% false negatives.
extends: [dmhnf_espgame.yaml, protocol_noisy.yaml]
