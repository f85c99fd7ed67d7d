"""`mvp run` from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

from mvplatform.data.cache import caching, new_cache
from mvplatform.data.dataset import Dataset
from mvplatform.errors import RunError, UserError
from mvplatform.evaluation.plan import Inputs, Plan, Planner
from mvplatform.evaluation.trial import run_trial
from mvplatform.execution.runner import Runner
from mvplatform.execution.state import Observer, Options
from mvplatform.recipe.document import Document
from mvplatform.recipe.grid import Cell, expand
from mvplatform.recipe.recipe import Recipe, compose
from mvplatform.records.summary import Result, about, summarise
from mvplatform.registry import Registry, installed
from mvplatform.tracking.tracker import Tracker
from mvplatform.training.devices import pick_device

RecipeLike = str | Path | Mapping[str, Any]
PathLike = str | os.PathLike[str]


def run(recipe: RecipeLike, **options: Any) -> Result:
    """Run a recipe that has no grid. It takes the options of `study`."""
    if "grid" in compose(recipe).values:
        raise UserError("This recipe has a grid, so it gives many results: call mvplatform.study.")
    return study(recipe, **options)[0]


def study(
    recipe: RecipeLike,
    *,
    data: PathLike | Dataset | None = None,
    folds: PathLike | None = None,
    seeds: Sequence[int] | None = None,
    set: Mapping[str, Any] | Sequence[str] = (),
    corruptors: bool = True,
    plugins: Iterable[object] = (),
    device: str = "auto",
    out: PathLike | None = None,
    track: bool = False,
    jobs: int = 1,
    refit: bool | None = None,
    keep_results: bool = False,
) -> list[Result]:
    """Run each cell of a recipe: a file, a shipped name or a mapping.

    Args:
        data: A path, a name or a `Dataset`, in place of the recipe's `views`.
        folds: A fold file.
        seeds: In place of the recipe's.
        set: Dotted keys and their values, as for `--set`.
        corruptors: False applies none.
        plugins: Modules or objects with `@hookimpl` functions, which need no install.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        out: A result folder. Without it, nothing is written, and the results hold their `trials`.
        track: Whether to log to MLflow. It needs a folder: `out`, or one under runs/.
        jobs: Seeds at once, with a folder.
        refit: Also write `out/model`, fitted on all rows. By default, the recipe says.
        keep_results: Accept the seeds in the folder although the code has changed since.
    """
    if jobs > 1 and isinstance(data, Dataset):
        raise UserError("With `jobs`, each process reads the data itself: give `data` as a path.")
    document, registry = _compose(
        recipe, data, plugins, folds=folds, seeds=seeds, corruptors=corruptors, set=set
    )
    if out is None and not track:
        if jobs > 1 or refit:
            raise UserError("`jobs` and `refit` need a result folder: give `out`.")
        cells, planner = expand(document, registry), Planner()
        with caching(new_cache() if len(cells) > 1 else None):
            return [_in_memory(cell, planner(cell.recipe, cell.changed), device) for cell in cells]
    options = Options(
        Path(out) if out else None,
        device,
        jobs,
        refit=refit,
        keep_results=keep_results,
    )
    with closing(Tracker()) if track else nullcontext() as tracker:
        runs = Runner(document, registry, options, Observer()).run(tracker)
    for failed in (run for run in runs if run.error):
        if len(runs) == 1 and failed.error:
            raise failed.error
        raise RunError(f"The cell {failed.cell.name} failed: {failed.error}") from failed.error
    return [run.result for run in runs if run.result]


def plan_for(
    recipe: RecipeLike,
    *,
    data: PathLike | Dataset | None = None,
    plugins: Iterable[object] = (),
    like: Plan | None = None,
    **options: Any,
) -> Plan:
    """A recipe with its data loaded, for tools that fit models in their own way.

    The options are `folds`, `seeds`, `set` and `corruptors`, as for `study`. If the plan `like` has
    the same data, it is not read again.
    """
    document, registry = _compose(recipe, data, plugins, **options)
    if "grid" in document.values:
        raise UserError(f"{document.name} has a grid. Give the recipe of one of its cells.")
    resolved = Recipe.of(document, registry)
    return Plan(
        resolved, like.inputs if like and Inputs.key(like.recipe) == Inputs.key(resolved) else None
    )


def _compose(
    recipe: RecipeLike, data: Any, plugins: Iterable[object], **options: Any
) -> tuple[Document, Registry]:
    modules = list(plugins)
    if isinstance(data, Dataset):
        data, modules = "memory", [*modules, _memory_plugin(data)]
    if not isinstance(data, str | os.PathLike | None):
        raise UserError("`data` takes a path, a name or a Dataset. The estimators take arrays.")
    registry = installed().extended(modules) if modules else installed()
    return compose(recipe, data=data, registry=registry, **options), registry


def _in_memory(cell: Cell, plan: Plan, device: str) -> Result:
    trials = [run_trial(plan, seed, pick_device(device)) for seed in plan.recipe.seeds]
    summary = summarise(about(cell, plan), [trial.record for trial in trials], plan.task)
    for line in [*plan.warnings(), *summary["warnings"]]:
        Observer().warn(line)
    return Result(summary, None, trials)


def _memory_plugin(data: Dataset) -> object:
    from types import SimpleNamespace

    from mvplatform.components.source import Source
    from mvplatform.hookspecs import hookimpl

    class Memory(Source):
        """A data set that was given from Python."""

        name = "memory"

        def load(self) -> Dataset:
            return data

    @hookimpl
    def register_views() -> list[type[Source]]:
        return [Memory]

    return SimpleNamespace(register_views=register_views)
