# A first answer in seconds: one kernel stage, with its settings compared on few rows.
extends: auto_multilabel.yaml
refit: false  # A fit on all rows can take several times as long. Add --refit for it.
model:
  families: []
  second_stage: false
  completion_steps: 0
  search: {rows: 500, scaling: [standard, cosine]}
