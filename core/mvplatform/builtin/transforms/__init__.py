"""Transforms of one view's features."""
