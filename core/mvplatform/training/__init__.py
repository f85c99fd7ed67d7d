"""The one training loop, the pipeline around a model, devices and saved models."""
