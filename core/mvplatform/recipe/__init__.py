"""From YAML files and options to validated recipes."""
