"""`mvp tune`: a search on validation rows."""
