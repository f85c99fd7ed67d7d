# Several labels a sample, on any data, with nothing to tune: mvp run auto_multilabel --data FILE
extends: auto.yaml
task: multilabel
views: {use: yeast}
model: {use: kernel_ridge}
