# Size and time of the clustering models on Scene-15: compare their parameters and seconds.
grid:
  extends:
    - slcce_scene15.yaml
    - slcce_scene15_paper.yaml
    - completer_scene15.yaml
    - completer_scene15_fast.yaml
seeds: [5]
