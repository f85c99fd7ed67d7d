"""Logs a saved model as `runs:/<run_id>/model`, an MLflow model that holds no pickle."""

import json
import platform
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml
from mlflow import pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

_LOADER = "mvplatform.tracking.pyfunc"
_LIBRARIES = ("mlflow", "numpy", "pandas", "scikit-learn", "scipy", "torch", "torch-geometric")
_MAX_SIGNATURE_COLUMNS = 10_000
"""MLflow takes seconds to write a wider signature, and to check each request against it."""
_PLACEHOLDERS = {"double": 0.0, "any": 0, "string": "text"}


def log_model(
    client: Any, run_id: str, folder: Path, serving: dict[str, Any] | None = None
) -> None:
    """`serving` has the `inputs`, `outputs`, `plugins` and `fitted_on` of a parent run's model."""
    description, texts = Model(artifact_path="model", run_id=run_id), {}
    if serving:
        description.metadata = {"fitted_on": serving["fitted_on"]}
        description.signature = _signature(serving["inputs"], serving["outputs"])
        texts = _environment(serving["plugins"]) | _example(description, serving["inputs"])
        pyfunc.add_to_model(
            description, _LOADER, conda_env="conda.yaml", python_env="python_env.yaml"
        )
    else:
        pyfunc.add_to_model(description, _LOADER)
    client.log_artifacts(run_id, folder, "model")
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in (texts | {"MLmodel": description.to_yaml()}).items():
            Path(scratch, name).write_text(text, "utf-8")
        client.log_artifacts(run_id, Path(scratch), "model")


def _signature(inputs: list[list[str]], outputs: list[list[str]]) -> ModelSignature:
    """Every input is optional, since any view may be absent."""
    gives = Schema([ColSpec(kind, name) for name, kind in outputs])
    if len(inputs) > min(_MAX_SIGNATURE_COLUMNS, len({name for name, _ in inputs})):
        return ModelSignature(outputs=gives)
    types: dict[str, Any] = {"any": AnyType(), "image": "string"}  # An image comes as base64.
    takes: list[Any] = [ColSpec(types.get(x, x), name, required=False) for name, x in inputs]
    return ModelSignature(Schema(takes), gives)


def _example(description: Model, inputs: list[list[str]]) -> dict[str, str]:
    """One row of placeholders, so that no row of the data is given away."""
    if not (row := {name: _PLACEHOLDERS[kind] for name, kind in inputs if kind in _PLACEHOLDERS}):
        return {}
    frame = {"columns": list(row), "data": [list(row.values())]}
    description.saved_input_example_info = {
        "type": "dataframe",
        "pandas_orient": "split",
        "artifact_path": "input_example.json",
        "serving_input_path": "serving_input_example.json",
    }
    return {
        "input_example.json": json.dumps(frame),
        "serving_input_example.json": json.dumps({"dataframe_split": frame}),
    }


def _environment(plugins: list[str]) -> dict[str, str]:
    lines = [_requirement(name) for name in dict.fromkeys(["mvplatform", *plugins, *_LIBRARIES])]
    python = platform.python_version()
    pip = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    conda = {
        "name": "mvplatform",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": lines}],
    }
    return {
        "requirements.txt": "\n".join(lines) + "\n",
        "python_env.yaml": yaml.safe_dump(pip),
        "conda.yaml": yaml.safe_dump(conda),
    }


def _requirement(name: str) -> str:
    """A package from a clone or from git is named by that place, not looked up in an index."""
    package = metadata.distribution(name)
    if name in _LIBRARIES or not (text := package.read_text("direct_url.json")):
        return f"{name}=={package.version.partition('+')[0]}"
    origin = json.loads(text)
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    inside = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"{name} @ {url}{inside}"
