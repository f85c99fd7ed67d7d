"""`mvp audit`: the labels most likely to be wrong or missing."""
