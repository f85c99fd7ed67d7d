# NAIM3L on Pascal07 at its authors' settings.
extends: naim3l_corel5k.yaml
views: {use: pascal07}
model: {rank_weight: 1.5}
