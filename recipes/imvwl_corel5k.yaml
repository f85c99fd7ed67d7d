# iMVWL on Corel5k.
extends: protocol_missing.yaml
views: {use: corel5k}
model: {use: imvwl, iterations: 50}
