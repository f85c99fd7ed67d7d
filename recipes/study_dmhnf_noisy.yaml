# DMHNF's second table: noisy labels, under both readings of "20%".
extends: [study_dmhnf_main.yaml, protocol_noisy.yaml]
grid:
  corruptors.label_noise.scheme: [count_matched, per_entry]
