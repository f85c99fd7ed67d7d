"""The metrics of the built-in tasks."""
