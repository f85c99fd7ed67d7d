# iMVWL on Yeast.
extends: protocol_yeast.yaml
model: {use: imvwl}
