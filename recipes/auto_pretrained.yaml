# The recipe auto, with pretrained encoders for free text and folders of images.
extends: auto.yaml
transforms:
  - dates
  - {use: text_encoder, keep: true}
  - tfidf
  - image_encoder
  - many_categories
  - one_hot
  - impute
