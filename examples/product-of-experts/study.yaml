# The new fuser against the plain mean and DMHNF, on the same five splits and masks.
extends: protocol_yeast
grid:
  method:
    product of experts: {extends: recipe.yaml}
    plain mean: {extends: quickstart}
    DMHNF: {extends: dmhnf_yeast}
