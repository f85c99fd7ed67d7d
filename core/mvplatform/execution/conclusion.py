"""What a folder gets once its seeds are finished: the summary, and the fit on all rows."""

from typing import Any

from mvplatform.errors import RunError, UserError
from mvplatform.evaluation.plan import Planner
from mvplatform.evaluation.scoring import saved_intervals
from mvplatform.evaluation.trial import refit
from mvplatform.execution.state import Run
from mvplatform.records import files
from mvplatform.records.summary import Result, summarise
from mvplatform.training.devices import pick_device


def write_summary(run: Run, planner: Planner, intervals: bool) -> Result:
    """`result.json` covers all seeds in the folder, and the result those that were asked for."""

    def summary_of(records: list[dict[str, Any]]) -> dict[str, Any]:
        summary = summarise(run.about, records, run.task)
        if intervals and len(records) == 1:
            plan, seed = planner(run.cell.recipe), records[0]["seed"]
            summary["intervals"] = saved_intervals(plan, seed, run.folder.seed(seed))
        return summary

    records = [run.folder.record(seed) for seed in run.folder.finished_seeds()]
    asked = [record for record in records if record["seed"] in run.cell.recipe.seeds]
    summary = summary_of(asked)
    run.folder.summary(summary if asked == records else summary_of(records))
    return Result(summary, run.path)


def write_refit(run: Run, planner: Planner, device: str) -> Exception | None:
    """Write `model/`, or return why it could not be fitted."""
    record = run.folder.record(min(run.cell.recipe.seeds))
    if (record.get("folds", 1) > 1 or not run.task.supervised) and not record["rates"]:
        # The seed's own model is that fit already.
        saved = (run.folder.seed(record["seed"]) / "model").iterdir()
        content = {path.name: path.read_bytes() for path in saved}
    else:
        try:
            content = refit(planner(run.cell.recipe), record, pick_device(device)).files()
        except (UserError, RunError) as error:
            return type(error)(f"The scores are kept, but the refit failed: {error}")
    files.write(run.path / "model", content)
    return None
