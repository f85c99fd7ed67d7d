# COMPLETER at its authors' settings on Caltech101-20's HOG and GIST views. Not yet run on that data.
extends: completer_scene15.yaml
views: {use: caltech101_20}
select_views: [3, 4]
transforms: [{use: minmax, per_column: false}]
