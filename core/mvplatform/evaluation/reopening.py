"""A finished run joined to its data again, to learn more about it without training."""

from collections.abc import Sequence
from dataclasses import replace

from mvplatform.components.base import resolve
from mvplatform.components.metric import Metric
from mvplatform.components.task import check_served, find_task
from mvplatform.errors import UserError
from mvplatform.evaluation.plan import Plan, Planner
from mvplatform.evaluation.scoring import saved, undetermined
from mvplatform.recipe.recipe import Recipe, compose
from mvplatform.records.results import Spread
from mvplatform.records.stored import StoredRun
from mvplatform.registry import installed


def plan_of(run: StoredRun, planner: Planner | None = None) -> Plan:
    """The plan of a finished run, if its data is still the same and in the same place."""
    if not run.record or not run.folder:
        raise UserError("MLflow does not hold its predictions. Give its result folder instead.")
    try:
        plan = (planner or Planner())(Recipe.of(compose(run.folder / "recipe.yaml")))
    except (UserError, OSError) as error:
        raise UserError(
            f"{error} If its data has moved, correct the path in {run.folder / 'recipe.yaml'}."
        ) from None
    if plan.data.fingerprint != run.record.data.fingerprint:
        raise UserError(f"The data {run.record.data.name!r} has changed since the run.")
    if plan.splitter.fingerprint != run.record.data.folds:
        raise UserError(f"The fold file {plan.recipe.folds} has changed since the run.")
    return plan


def with_metrics(runs: list[StoredRun], names: Sequence[str], validation: bool) -> list[StoredRun]:
    """The runs, with each metric added to those whose task it serves. No file is changed."""
    planner = Planner()
    for name in names:
        runs = _with_metric(runs, name, validation, planner)
    return runs


def _with_metric(
    runs: list[StoredRun], name: str, validation: bool, planner: Planner
) -> list[StoredRun]:
    records = [run.record for run in runs if run.record]
    key = "validation" if validation else "metrics"
    if name not in installed().owners("metrics") and any(name in getattr(x, key) for x in records):
        return runs  # Its plugin is not installed here, so only what was recorded can be shown.
    spec = resolve(Metric, name)
    tasks = {task: find_task(task, installed()) for task in {record.task for record in records}}
    served = {task for task, rules in tasks.items() if spec.component.serves_task(rules)}
    if not served:
        check_served(spec, tasks[records[0].task])
    metric = spec.build()

    def extended(run: StoredRun) -> StoredRun:
        record = run.record
        if not record or record.task not in served or name in getattr(record, key):
            return run
        if not getattr(record, key) and any(getattr(other, key) for other in records):
            return run  # It has no such rows, or no labels.
        try:
            plan = plan_of(run, planner)
            values = [_measured(plan, run, seed, name, metric, validation) for seed in record.seeds]
        except UserError as error:
            raise UserError(
                f"Cannot compute {name} for {run.folder or run.name}: {error}"
            ) from None
        changes = {
            key: getattr(record, key) | {name: Spread.of(values)},
            "lower_is_better": record.lower_is_better + [name] * (not metric.higher_is_better),
        }
        return replace(run, record=record.model_copy(update=changes))

    return list(map(extended, runs))


def _measured(
    plan: Plan, run: StoredRun, seed: int, name: str, metric: Metric, validation: bool
) -> float:
    assert run.folder
    if not (path := run.folder / f"seed-{seed}" / "predictions.csv").exists():
        raise UserError(f"{path} is gone.")
    if not (rows := saved(plan, seed, path.parent)[validation]):
        raise UserError("It has no saved predictions of validation rows.")
    if why := undetermined(plan.task, metric, rows):
        raise UserError(why)
    if not (found := plan.task.measure({name: metric}, rows.scores, rows.labels)):
        raise UserError("Its data has no labels to score against.")
    return found[name]
