# Size and time of the clustering models on Scene-15: compare their parameters and seconds.
grid:
  extends:
    - slcce_scene15.yaml
    - slcce_scene15_paper.yaml
    - completer_scene15.yaml
    - completer_scene15_fast.yaml
    - cbg_scene15.yaml
    - pimvc_scene15.yaml
    - scsl_scene15.yaml
    - cpspan_scene15.yaml
    - apadc_scene15.yaml
    - divide_scene15.yaml
    - dvimc_scene15.yaml
    - vital_scene15.yaml
seeds: [5]
