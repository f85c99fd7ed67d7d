# NAIM3L on IAPRTC12 at its authors' settings.
extends: naim3l_corel5k.yaml
views: {use: iaprtc12}
model: {rank_weight: 0.2}
