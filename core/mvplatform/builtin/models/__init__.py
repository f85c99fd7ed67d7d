"""Models that belong to no paper."""
