"""`mvp plot`: figures of scores, curves and diagnostic arrays. They know no model."""
