# SLC_CE and its comparators on Scene-15 against the missing rate.
# On two views, COMPLETER also stands for DCP.
grid:
  extends:
    - slcce_scene15.yaml
    - completer_scene15.yaml
    - cbg_scene15.yaml
    - pimvc_scene15.yaml
    - scsl_scene15.yaml
    - cpspan_scene15.yaml
    - apadc_scene15.yaml
    - divide_scene15.yaml
    - dvimc_scene15.yaml
    - vital_scene15.yaml
  corruptors.missing_views.rate: [0.1, 0.3, 0.5, 0.7]
seeds: [5, 6, 7]
