"""`mvp explain`: what each view and each feature is worth to a model, on held-out rows."""
