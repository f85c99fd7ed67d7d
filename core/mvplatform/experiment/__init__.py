"""MLflow models of format 1 name `mvplatform.experiment.pyfunc` as their loader."""
