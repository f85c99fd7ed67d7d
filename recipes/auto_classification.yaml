# One class a sample, on any data, with nothing to tune: mvp run auto_classification --data FILE
extends: auto.yaml
task: classification
model: {use: kernel_ridge}
