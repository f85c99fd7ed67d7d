"""Finished runs as records, and as a data frame."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mvplatform.errors import UserError
from mvplatform.records.results import COSTS, RunRecord
from mvplatform.records.stored import StoredRun, stored_runs

if TYPE_CHECKING:
    import pandas as pd

_OF_A_SCORE = ("seed", "masks", "metric", "value", "folder")


def read_runs(
    *folders: str | os.PathLike[str],
    experiments: Iterable[str] = (),
    metrics: Sequence[str] = (),
    validation: bool = False,
) -> list[StoredRun]:
    """The runs behind `results`, which takes the same arguments. Unfinished runs are included."""
    experiments, metrics = dict.fromkeys(_names(experiments)), _names(metrics)
    # Cells of one study may share a folder, but one cell that was named twice counts once.
    found = {
        (run.folder and run.folder.resolve(), repr(run.record and run.record.cell)): run
        for folder in folders or ([] if experiments else ["runs"])
        for run in stored_runs(Path(folder))
    }
    runs = list(found.values())
    for experiment in experiments:
        from mvplatform.tracking.search import tracked_runs

        runs += tracked_runs(experiment)
    held = [run.record.scores(validation) for run in runs if run.record]
    if lacking := [x for x in metrics if x not in COSTS and any(x not in one for one in held)]:
        from mvplatform.evaluation.reopening import with_metrics

        return with_metrics(runs, lacking, validation)
    return runs


def results(
    *folders: str | os.PathLike[str],
    experiments: Iterable[str] = (),
    metrics: Sequence[str] = (),
    validation: bool = False,
) -> pd.DataFrame:
    """The scores of finished runs, with a row for each run, seed and metric.

    The columns are `data`, `model`, each axis of a study's grid, each further setting that tells
    two runs apart, and then `seed`, `masks`, `metric`, `value` and `folder`. Two scores can be
    paired if their `data` and `masks` are equal.

    Args:
        folders: Runs, studies or folders of them. The default is runs/.
        experiments: MLflow experiments to read.
        metrics: The metrics to return. One that a run did not record is computed from its saved
            predictions. The default is every recorded metric, with `seconds`, `cpu_seconds` and
            `parameters`.
        validation: Give the scores of the validation rows, not those of the test rows.
    """
    import pandas as pd

    runs = read_runs(*folders, experiments=experiments, metrics=metrics, validation=validation)
    if not (finished := [(run.record, run.folder) for run in runs if run.record]):
        raise UserError("There is no finished run.")
    settings = _telling_settings([record for record, _ in finished])
    places = [_place(x) | {key: x.settings.get(key) for key in settings} for x, _ in finished]
    rows = [
        place | score | {"folder": folder and str(folder)}
        for place, (record, folder) in zip(places, finished, strict=True)
        for score in _scores(record, _names(metrics), validation)
    ]
    columns = dict.fromkeys(key for place in places for key in place)
    return pd.DataFrame(rows, columns=[*columns, *_OF_A_SCORE])


def _names(given: Iterable[str]) -> list[str]:
    """One name may be given without a list."""
    return [given] if isinstance(given, str) else list(given)


def _place(record: RunRecord) -> dict[str, Any]:
    axes = {"grid." * (key in _OF_A_SCORE) + key: value for key, value in record.cell.items()}
    return {"data": record.data.name, "model": record.model} | axes


def _telling_settings(records: list[RunRecord]) -> list[str]:
    """The settings that differ between runs with the same data, model and place in a grid."""
    seen: dict[str, dict[str, Any]] = defaultdict(dict)
    keys: dict[str, None] = {}
    for record in records:
        first = seen[repr(_place(record))]
        keys |= {k: None for k, v in record.settings.items() if first.setdefault(k, v) != v}
    return list(keys)


def _scores(
    record: RunRecord, metrics: Sequence[str], validation: bool
) -> Iterator[dict[str, Any]]:
    for metric, values in record.scores(validation).items():
        if metric in metrics or not metrics:
            for seed, masks, value in zip(record.seeds, record.masks, values, strict=True):
                yield {"seed": seed, "masks": masks, "metric": metric, "value": value}
