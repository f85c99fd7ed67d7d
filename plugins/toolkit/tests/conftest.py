import json
from pathlib import Path

import pytest

import mvplatform
from mvplatform.records import Spread
from mvplatform.testing import toy_data


@pytest.fixture(scope="session")
def _real_summary():
    return json.dumps(mvplatform.run({"model": "prior"}, data=toy_data()).summary)


@pytest.fixture
def result(folder, _real_summary):
    """Writes a run's folder: a real summary, with scores that the test chooses."""

    def write(path, model, ap, seeds=None, data="toy", settings=(), **changes):
        summary, seeds = json.loads(_real_summary), seeds or list(range(len(ap)))
        summary["data"] |= {"name": data, "fingerprint": changes.pop("fingerprint", data)}
        summary["settings"] |= {"model": model, **dict(settings)}
        seconds = changes.pop("seconds", 2.0)
        summary["seconds"]["total"]["values"] = [seconds] * len(ap)
        summary["seconds"]["cpu"]["values"] = [3 * seconds] * len(ap)
        summary |= {"model": model, "seeds": seeds, "masks": [f"mask{seed}" for seed in seeds]}
        summary |= {"metrics": {"ap": Spread.of(ap).model_dump()}, "identity": path, **changes}
        Path(path).mkdir(parents=True)
        Path(path, "run.json").write_text("{}")
        Path(path, "result.json").write_text(json.dumps(summary))

    return write


@pytest.fixture
def recipe(folder, save_npz):
    """Writes a recipe for a tiny network on toy data, and gives its name."""

    def write(name="tiny", data=None, **keys):
        path = save_npz(data or toy_data(), f"{name}.npz")
        model = {"use": "network", "width": 8, "train": {"epochs": 4, "lr": 0.02}}
        values = {"views": {"use": "file", "path": path}, "model": model} | keys
        Path(f"{name}.yaml").write_text(json.dumps(values))
        return f"{name}.yaml"

    return write
