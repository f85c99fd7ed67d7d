"""Runs the seeds of a recipe: in this process, in several, or on Ray."""
