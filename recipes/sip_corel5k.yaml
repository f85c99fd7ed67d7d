# SIP on Corel5k at its authors' settings, which are the model's defaults.
extends: protocol_missing.yaml
views: {use: corel5k}
model: {use: sip}
