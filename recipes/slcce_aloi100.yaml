# SLC_CE on the four views of ALOI-100, with half of the samples incomplete. Not yet run on that data.
extends: slcce_handwritten.yaml
views: {use: aloi100}
model: {width: 64}
