# NAIM3L on Mirflickr at its authors' settings.
extends: naim3l_corel5k.yaml
views: {use: mirflickr}
model: {rank_weight: 0.6}
