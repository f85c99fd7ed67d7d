# SIP on ESPGame at its authors' settings.
extends: sip_corel5k.yaml
views: {use: espgame}
model:
  losses: {label_prototypes: {weight: 0.1}}
  train: {epochs: 100}
