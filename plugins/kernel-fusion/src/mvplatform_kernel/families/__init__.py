"""Regressions that fail in different ways. Held-out error decides what each one counts."""
