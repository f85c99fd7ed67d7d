# iMVWL on Corel5k's square-rooted histograms, with settings chosen on validation rows.
extends: protocol_missing.yaml
views: {use: corel5k}
transforms: [hellinger]
model: {use: imvwl, rank: 128, iterations: 50}
