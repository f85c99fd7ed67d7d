"""`mvp compare`: tables of results. Nothing here imports torch."""
