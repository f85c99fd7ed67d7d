# Any data, with nothing to tune. The labels decide the task: mvp run auto --data DATA
views: {use: handwritten}
transforms: [{use: one_hot}, {use: impute}, {use: frequent_columns}]
model: {use: auto}
split: auto
refit: true
