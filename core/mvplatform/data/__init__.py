"""Data sets and the readers of their files. Nothing here imports torch."""
