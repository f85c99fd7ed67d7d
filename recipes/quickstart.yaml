# The built-in network on Yeast. It needs no plugin and no download.
extends: protocol_yeast.yaml
model: {use: network}
seeds: [0]
