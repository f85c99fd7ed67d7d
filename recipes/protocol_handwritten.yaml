# A base to extend: the six views of UCI Handwritten, with half of the samples incomplete.
extends: protocol_scene15.yaml
views: {use: handwritten}
select_views: null
