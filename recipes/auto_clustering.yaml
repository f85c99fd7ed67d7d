# Clusters of any data, with nothing to tune: mvp run auto_clustering --data FILE --set clusters=K
extends: auto.yaml
task: clustering
model: {use: kernel_clustering}
