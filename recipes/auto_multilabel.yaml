# Several labels a sample, on any data, with nothing to tune: mvp run auto_multilabel --data FILE
task: multilabel
views: {use: yeast}
transforms: [{use: one_hot}, {use: impute}, {use: frequent_columns}]
model: {use: kernel_ridge}
split: auto
refit: true
