"""From a recipe to a run to a study: result folders and tracking."""
