task: classification
transforms: [dates, tfidf, many_categories, one_hot, impute]
split: {use: kfold, k: 2}
views: {use: file, path: ../data}
grid:
  model: [kernel_ridge]
