# SIP on Pascal07 at its authors' settings.
extends: sip_corel5k.yaml
views: {use: pascal07}
model:
  losses: {label_prototypes: {weight: 1.0}}
  train: {epochs: 50}
