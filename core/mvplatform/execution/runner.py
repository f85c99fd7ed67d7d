"""Runs a recipe or a study into its folder: whatever is not there yet, and nothing twice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent import futures
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mvplatform.data.cache import new_cache
from mvplatform.errors import RunError, UserError
from mvplatform.evaluation.plan import Inputs, Planner
from mvplatform.evaluation.scoring import rescored
from mvplatform.execution.conclusion import write_refit, write_summary
from mvplatform.execution.mirroring import describe, serving
from mvplatform.execution.state import Observer, Options, Run
from mvplatform.execution.workers import Files, Inline, Processes, Workers
from mvplatform.recipe.document import Document
from mvplatform.recipe.grid import Cell, expand
from mvplatform.records import files, identity
from mvplatform.records.folder import RunFolder, adopt_folders, write_recipe
from mvplatform.records.stored import RUN_MARKER, STUDY_MARKER
from mvplatform.records.summary import about
from mvplatform.registry import Registry
from mvplatform.tracking.tracker import Tracker
from mvplatform.training.devices import pick_device


class Runner:
    def __init__(
        self, document: Document, registry: Registry, options: Options, observer: Observer
    ) -> None:
        """Check every cell against its data. Nothing is written until `run`."""
        self.document, self.options, self.observer = document, options, observer
        self.is_study = document.values.get("grid") is not None
        cells = expand(document, registry)
        if not options.ray:
            pick_device(options.device)
        self.planner = Planner()
        self._logs_models = bool(options.log_model)
        self._rates: dict[str, Any] = {}
        self.runs = [self._check(cell) for cell in cells]
        name = (
            document.name if self.is_study else f"{document.name}-{self.runs[0].about['identity']}"
        )
        self.path = options.out or Path("runs", name)
        # Cells that resolve to the same recipe share a folder, and only the first of them runs.
        self._twins: dict[Path, list[Run]] = {}
        for run in self.runs:
            inner = f"{run.cell.recipe.model.component.name}-{run.about['identity']}"
            run.path = self.path / inner if self.is_study else self.path
            self._twins.setdefault(run.path, []).append(run)

    def _check(self, cell: Cell) -> Run:
        try:
            plan = self.planner(cell.recipe, cell.changed)
            known = about(cell, plan)
            if (key := known["protocol"] + Inputs.key(cell.recipe)) not in self._rates:
                self._rates[key] = plan.rows(plan.recipe.seeds[0]).rates
        except UserError as error:
            raise (
                UserError(f"In the cell {cell.name}: {error}") if self.is_study else error
            ) from None
        resolved, fixed = replace(cell, recipe=plan.recipe), tuple(plan.splitter.fixed_keys())
        return Run(
            resolved,
            known,
            identity.identity_of(plan),
            self._rates[key],
            fixed,
            plan.task,
            plan.warnings(),
        )

    def run(self, tracker: Tracker | None) -> list[Run]:
        """Each run ends with a `result` or an `error`. A failed cell stops no other."""
        options = self.options
        if tracker and options.log_model is None:
            # Graph and kernel models hold training rows, which must not leave the machine unasked.
            self._logs_models = bool(tracker.database) and not self.is_study
        if options.keep_results and (self.is_study or not options.out):
            adopt_folders([(run.path, run.identity, run.cell.given) for run in self.runs])
        with files.locked(self.path, STUDY_MARKER if self.is_study else RUN_MARKER):
            if self.is_study:
                self._write_study()
            else:
                self._open_folder(self.runs[0])
            self.observer.planned(self.runs)
            for line in dict.fromkeys(line for run in self.runs for line in run.warnings):
                self.observer.warn(line)
            experiment = self.document.name if self.is_study else "mvplatform"
            with (
                tracker.session(experiment, self.observer.warn) if tracker else nullcontext(),
                closing(self._workers()) as workers,
            ):
                self._drive(workers, self._jobs(tracker))
        return self.runs

    def _open_folder(self, run: Run) -> None:
        """Seeds that it holds get the recipe's metrics from their saved predictions."""
        run.folder = folder = RunFolder(
            run.path, run.identity, run.cell.given, self.options.keep_results
        )
        if records := list(map(folder.record, folder.finished_seeds())):
            wanted = identity.metric_identities(plan := self.planner(run.cell.recipe))
            for record in (record for record in records if record.get("measured_by") != wanted):
                folder.revise(rescored(plan, record, folder.seed(record["seed"])))

    def _write_study(self) -> None:
        cells = [
            {"cell": run.cell.coordinates, "name": run.cell.name, "folder": run.path.name}
            for run in self.runs
        ]
        files.write_json(
            self.path / STUDY_MARKER, {"format": 1, "name": self.document.name, "cells": cells}
        )
        write_recipe(self.path, self.document.seen_from(self.path))

    def _workers(self) -> Workers:
        options = self.options
        if options.ray:
            from mvplatform.execution.ray_workers import Cluster

            return Cluster(options.ray, options.jobs, options.device)
        if (
            jobs := min(options.jobs or 1, sum(len(run.cell.recipe.seeds) for run in self.runs))
        ) > 1:
            return Processes(jobs, options.device)
        return Inline(options.device, new_cache() if self.is_study else None)

    def _drive(self, workers: Workers, jobs: Iterator[tuple[Run, int]]) -> None:
        running: dict[futures.Future[Files], tuple[Run, int]] = {}

        def collect(timeout: float | None) -> None:
            done, _ = futures.wait(running, timeout, futures.FIRST_COMPLETED)
            for future in done:
                self._receive(*running.pop(future), future)

        for run, seed in jobs:
            while sum(not future.done() for future in running) >= workers.slots:
                futures.wait([f for f in running if not f.done()], None, futures.FIRST_COMPLETED)
            run.track("start_seed", seed)
            plan = self.planner(run.cell.recipe)
            running[workers.submit(plan, seed, partial(self._log, run, seed))] = run, seed
            collect(0)
        while running:
            collect(None)

    def _jobs(self, tracker: Tracker | None) -> Iterator[tuple[Run, int]]:
        for run, *_ in self._twins.values():
            if self.is_study:
                self._open_folder(run)
            finished, wanted = run.folder.finished_seeds(), run.cell.recipe.seeds
            run.pending = set(wanted) - set(finished)
            if run.pending:
                (run.path / "result.json").unlink(missing_ok=True)
            if not (complete := (run.path / "result.json").exists()):
                seeds = {"seeds": sorted({*finished, *wanted})}
                write_recipe(run.path, run.cell.recipe.dump() | seeds)
            if tracker:
                run.track = tracker.open(run.path, describe(run, self.document, self._logs_models))
                run.track("catch_up", run.folder.is_new, finished, complete)
            for seed in set(wanted) - run.pending:
                self.observer.ended(run, seed)
            if not run.pending:
                self._conclude(run)
            for seed in sorted(run.pending):
                if not run.error:
                    yield run, seed
                else:
                    self._settle(run, seed)

    def _log(self, run: Run, seed: int, step: int, values: Mapping[str, float]) -> None:
        run.track("log", seed, step, values)
        self.observer.stepped(run, seed, step, values)

    def _receive(self, run: Run, seed: int, future: futures.Future[Files]) -> None:
        if error := future.exception():
            if isinstance(error, futures.BrokenExecutor):
                error = RunError(
                    f"The worker of seed {seed} was killed, perhaps for lack of memory."
                )
            run.error = run.error or error
            run.track("stop", "FAILED", str(error), [seed])
        else:
            run.folder.store(seed, future.result())
            run.track("finish_seed", seed)
        self._settle(run, seed)

    def _settle(self, run: Run, seed: int) -> None:
        run.pending.remove(seed)
        self.observer.ended(run, seed)
        if not run.pending:
            self._conclude(run)

    def _conclude(self, run: Run) -> None:
        if run.error:
            run.track("stop", "FAILED", str(run.error))
        else:
            run.result = write_summary(run, self.planner, intervals=not self.is_study)
            if self.refits(run) and not (run.path / "model").exists():
                run.error = write_refit(run, self.planner, self.options.device)
            run.track("finish", serving(run, self.planner) if self._logs_models else None)
            for line in run.result.summary["warnings"]:
                self.observer.warn(line)
        for twin in self._twins[run.path]:
            twin.result, twin.error = run.result, run.error

    def refits(self, run: Run) -> bool:
        by_default = run.cell.recipe.refit and not self.is_study
        return by_default if self.options.refit is None else self.options.refit
