"""A saved model as an MLflow model, which `mlflow.pyfunc.load_model` opens with no pickle."""

from pathlib import Path
from typing import Any


def log_model(client: Any, run_id: str, folder: Path) -> None:
    """Log it as `runs:/<run_id>/model`."""
    from mlflow import pyfunc
    from mlflow.models import Model

    description = Model(artifact_path="model", run_id=run_id)
    pyfunc.add_to_model(description, loader_module=__name__)
    client.log_artifacts(run_id, folder, "model")
    client.log_text(run_id, description.to_yaml(), "model/MLmodel")


class _Scorer:
    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Any = None) -> Any:
        return self.model.predict(model_input)


def _load_pyfunc(path: str) -> _Scorer:
    from mvplatform.records.trained import load

    return _Scorer(load(path))
