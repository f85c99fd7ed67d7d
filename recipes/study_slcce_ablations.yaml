# SLC_CE's three ablations, on Scene-15 at rate 0.7.
extends: slcce_scene15.yaml
corruptors: {missing_views: {rate: 0.7}}
grid:
  variant:
    whole: {}
    no consistency losses: {model.consistency: false}
    MLP for Transformer: {model.interaction.attention: false}
    no soft labels: {model.imputation.soft_labels: false}
seeds: [5, 6, 7]
