# NAIM3L on ESPGame at its authors' settings.
extends: naim3l_corel5k.yaml
views: {use: espgame}
model: {rank_weight: 0.2}
