# Censored times in the labels `time` and `event`, with nothing to tune: mvp run auto_survival --data DATA
extends: auto.yaml
task: survival
model: {use: kernel_cox}
