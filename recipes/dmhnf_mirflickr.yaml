# DMHNF on Mirflickr with half of each view and half of the training labels hidden.
# Its settings were chosen on Corel5k.
extends: dmhnf_corel5k.yaml
views: {use: mirflickr}
