"""What the tracker is told about a run, beyond what it can read in the folder."""

from typing import Any

from mvplatform.evaluation.plan import Planner
from mvplatform.execution.state import Run
from mvplatform.recipe.document import Document
from mvplatform.registry import installed
from mvplatform.tracking import naming
from mvplatform.tracking.interface import interface


def describe(run: Run, document: Document, models: bool) -> dict[str, Any]:
    return run.about | {
        "key": run.folder.key,
        "method": naming.method(run.about),
        "variant": naming.variant(run.about, document),
        "lineage": naming.lineage(run.cell.given, run.identity),
        "models": models,
    }


def serving(run: Run, planner: Planner) -> dict[str, Any]:
    """The model that `mvp predict` uses: the refit, or else the first seed's."""
    folder, fitted_on = "model", "all rows"
    if not (run.path / folder).exists():
        record = run.folder.record(seed := run.folder.finished_seeds()[0])
        folder, rows = f"seed-{seed}/model", run.about["data"]["samples"]
        held_out = run.task.supervised and record.get("folds", 1) == 1
        share = f"{record['rows']['train']:,} of {rows:,} rows" if held_out else fitted_on
        fitted_on = f"{share}{', corrupted' * bool(record['rates'])} (seed {seed})"
    known = installed().versions
    used = sorted(known.keys() & run.about["plugins"].values())
    # A package's second entry point is registered as `package.entry`.
    plugins = [package if (package := x.rpartition(".")[0]) in known else x for x in used]
    about = {"folder": folder, "fitted_on": fitted_on, "plugins": plugins}
    return about | interface(planner(run.cell.recipe))
