# SLC_CE and COMPLETER on Scene-15 against the missing rate.
grid:
  extends: [slcce_scene15.yaml, completer_scene15.yaml]
  corruptors.missing_views.rate: [0.1, 0.3, 0.5, 0.7]
seeds: [5, 6, 7]
