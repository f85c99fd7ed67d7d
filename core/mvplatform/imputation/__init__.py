"""Filling in missing views and blank cells from what a row has. It uses no label."""
