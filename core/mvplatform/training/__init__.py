"""The training loop, its stages, devices, and the pipeline around a model."""
