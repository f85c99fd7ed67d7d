# SIP on Mirflickr at its authors' loss weights. They give no number of epochs.
extends: sip_corel5k.yaml
views: {use: mirflickr}
model:
  losses: {expert_agreement: {weight: 0.1}}
  train: {epochs: 100}
