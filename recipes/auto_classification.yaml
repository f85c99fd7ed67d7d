# One class a sample, on any data, with nothing to tune: mvp run auto_classification --data FILE
task: classification
views: {use: handwritten}
transforms: [{use: one_hot}, {use: impute}, {use: frequent_columns}]
model: {use: kernel_ridge}
split: auto
refit: true
