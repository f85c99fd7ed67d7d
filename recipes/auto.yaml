# Any data, with nothing to tune. The labels decide the task: mvp run auto --data DATA
views: {use: handwritten}
transforms: [dates, tfidf, many_categories, one_hot, impute]
model: {use: auto}
split: auto
refit: true
