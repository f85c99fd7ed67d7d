# SIP on IAPRTC12 at its authors' settings.
extends: sip_corel5k.yaml
views: {use: iaprtc12}
model:
  losses: {label_prototypes: {weight: 1.0}}
  train: {epochs: 100}
