"""Finished runs, read from result folders or from an MLflow experiment."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from mvplatform import UserError, choices

FORMAT = 1
Draw = tuple[int, str]
"""A seed, and the fingerprint of the split, masks and noise that it met."""


@dataclass(eq=False)
class Run:
    """What a comparison needs of one `result.json`."""

    name: str
    model: str
    data: str
    views: list[str]
    fingerprint: str
    protocol: str
    identity: str
    cell: dict[str, Any]
    """Its value on each axis of its study."""
    settings: dict[str, Any]
    draws: list[Draw]
    scores: dict[str, dict[Draw, float]]
    """Each metric, and `seconds` and `parameters`."""
    floor: dict[str, dict[Draw, float]]
    """What the label frequencies alone score."""
    lower_is_better: set[str]
    transductive: bool
    collapsed: bool
    device: str
    origin: str
    """Its folder, or its id in MLflow."""

    @classmethod
    def of(cls, summary: dict[str, Any], origin: str, validation: bool) -> Run:
        if summary["format"] != FORMAT:
            raise ValueError(f"its format is {summary['format']}, and this version reads {FORMAT}")
        draws = list(zip(summary["seeds"], summary["masks"], strict=True))

        def by_draw(spreads: dict[str, Any]) -> dict[str, dict[Draw, float]]:
            return {
                name: dict(zip(draws, map(float, spread["values"]), strict=True))
                for name, spread in spreads.items()
                if len(spread["values"]) == len(draws)
            }

        scores = summary["validation" if validation else "metrics"]
        costs = {
            "seconds": summary["seconds"]["total"],
            "parameters": {"values": [summary["parameters"]] * len(draws)},
        }
        return cls(
            **{key: summary[key] for key in ("name", "model", "protocol", "identity", "cell")},
            **{key: summary[key] for key in ("settings", "transductive", "device")},
            data=summary["data"]["name"],
            views=summary["data"]["views"],
            fingerprint=summary["data"]["fingerprint"],
            draws=draws,
            scores=by_draw(scores | costs),
            floor={} if validation else by_draw(summary.get("prior", {})),
            lower_is_better={*summary["lower_is_better"], *costs},
            collapsed=summary.get("collapsed", False),
            origin=origin,
        )

    def at(self, axis: str) -> Any:
        """Its value on an axis of a grid, or of that setting."""
        return self.cell.get(axis, self.settings.get(axis))


@dataclass
class Results:
    """Gathers runs. With `validation`, their scores are those of the validation rows."""

    validation: bool = False
    runs: list[Run] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    _visited: set[tuple[Path, str]] = field(default_factory=set)

    @classmethod
    def read(cls, folders: Iterable[Path], experiments: Iterable[str], validation: bool) -> Results:
        results = cls(validation)
        for folder in folders:
            results._add_folder(folder)
        for experiment in dict.fromkeys(experiments):
            results._add_experiment(experiment)
        return results

    def _add_folder(self, path: Path) -> None:
        """A run, a study, or a folder with such folders at any depth."""
        if not path.exists():
            raise UserError(f"{path} does not exist. For an MLflow experiment, say --experiment.")
        folders = list(_result_folders(path.parent if path.name == "result.json" else path))
        if not folders:
            raise UserError(f"{path} holds no results of `mvp run`.")
        for folder in folders:
            (self._add_study if (folder / "study.json").exists() else self._add_run)(folder)

    def _add_study(self, folder: Path) -> None:
        """Only the cells that it lists now, under the names that they have now."""
        with reading(folder / "study.json"):
            cells = json.loads((folder / "study.json").read_bytes())["cells"]
            cells = [(folder / c["folder"], {"cell": c["cell"], "name": c["name"]}) for c in cells]
        for path, place in cells:
            self._add_run(path, **place)

    def _add_run(self, folder: Path, **place: Any) -> None:
        path = folder / "result.json"
        if not path.exists():
            self.unfinished.append(place.get("name", str(folder)))
            return
        with reading(path):
            summary = json.loads(path.read_bytes()) | place
            run = Run.of(summary, str(folder), self.validation)
        # Cells of one study may share a folder, but one cell that was named twice counts once.
        if (key := (folder.resolve(), repr(run.cell))) not in self._visited:
            self._visited.add(key)
            self.runs.append(run)

    def _add_experiment(self, name: str) -> None:
        """Its parent runs. Of several that repeat one run on the same seeds, the latest."""
        from mvplatform import open_store

        client = open_store()
        from mlflow.artifacts import load_dict
        from mlflow.exceptions import MlflowException

        latest: dict[Any, Run] = {}
        try:
            for found in _parents(client, name):
                if found.info.status != "FINISHED":
                    self.unfinished.append(found.info.run_name)
                    continue
                with reading(address := f"{found.info.artifact_uri}/result.json"):
                    run = Run.of(load_dict(address), found.info.run_id, self.validation)
                latest[run.identity, *run.draws] = run
        except MlflowException as error:
            raise UserError(f"MLflow could not give {name!r}: {error.message[:300]}") from None
        self.runs += latest.values()


def _result_folders(path: Path) -> Iterable[Path]:
    if (path / "study.json").exists() or (path / "run.json").exists():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and not child.is_symlink():
                yield from _result_folders(child)


def _parents(client: Any, name: str) -> Iterator[Any]:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        names = [known.name for known in client.search_experiments()]
        raise UserError(f"MLflow has no experiment {name!r}. {choices(name, names)}")
    query, order, token = "tags.`mvp.seeds` LIKE '%'", ["attributes.start_time ASC"], None
    while True:
        page = client.search_runs(
            [experiment.experiment_id], query, order_by=order, page_token=token
        )
        yield from page
        if not (token := page.token):
            return


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Name the file whose content is not what `mvp run` writes."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, BadZipFile) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is damaged, or was not written by `mvp run`: {cause}.") from None
