# One or more numbers a sample, with nothing to tune: mvp run auto_regression --data FILE
extends: auto.yaml
task: regression
model: {use: kernel_ridge}
