# COMPLETER at its authors' settings on the last two views of LandUse-21.
extends: completer_scene15.yaml
views: {use: landuse21}
select_views: [1, 2]
model: {width: 64}
