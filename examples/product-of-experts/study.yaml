# The new model beside its own ablation and two other models, on the same five splits and masks.
extends: protocol_yeast
grid:
  method:
    product of experts: {extends: recipe.yaml}
    no bottleneck: {extends: recipe.yaml, model: {losses: [cross_entropy]}}
    network: {extends: quickstart}
    DMHNF: {extends: dmhnf_yeast}
seeds: [0, 1, 2, 3, 4]
