"""A finished run's test rows, each with the model that was scored on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import mvplatform
from mvplatform import Dataset, Labels, Metric, Pipeline, Plan, UserError, choices, pick_device
from mvplatform.evaluation import Estimate, Rows, fingerprint, fit_rows, paired
from mvplatform.records import StoredRun


@dataclass(frozen=True)
class HeldOut:
    """Its arrays hold the test rows of one fold after another."""

    plan: Plan
    seed: int
    folds: list[Rows]
    pipelines: list[Pipeline]

    @classmethod
    def of(cls, run: StoredRun, plan: Plan, seed: int | None, device: str) -> HeldOut:
        folder, record = run.folder, run.record
        assert folder and record
        seed = record.seeds[0] if seed is None else seed
        if seed not in record.seeds:
            raise UserError(f"The run has no seed {seed}. Its seeds are {record.seeds}.")
        if not plan.recipe.model.component.scores_new_rows:
            raise UserError(f"The model {record.model!r} cannot score rows that were changed.")
        folds = list(plan.protocol(seed))
        if fingerprint(rows.fold for rows in folds) != record.masks[record.seeds.index(seed)]:
            raise UserError(f"The split of {folder} can no longer be repeated. Run it again.")
        if len(folds) == 1:
            model = mvplatform.load(folder / f"seed-{seed}", device)
            if not plan.outputs:  # Any further fit is to find as many clusters as this one did.
                recipe = plan.recipe.model_copy(update={"clusters": len(model.names)})
                plan = Plan(recipe, plan.inputs)
            return cls(plan, seed, folds, [model.pipeline])
        # A cross-validation saves only its fit on all rows, for which no row is held out.
        fits = [fit_rows(plan, rows, seed, pick_device(device)) for rows in folds]
        return cls(plan, seed, folds, fits)

    def __len__(self) -> int:
        return sum(map(len, self.tests))

    @property
    def tests(self) -> list[Dataset]:
        return [rows.test for rows in self.folds]

    @cached_property
    def present(self) -> np.ndarray:
        return np.vstack([test.present for test in self.tests])

    @cached_property
    def scores(self) -> np.ndarray:
        return self.pooled(lambda pipeline, rows: pipeline.predict(rows.test))

    @cached_property
    def groups(self) -> np.ndarray:
        rows = self.plan.data.positions(np.concatenate([test.ids for test in self.tests]))
        return rows if self.plan.data.groups is None else self.plan.data.groups[rows]

    @cached_property
    def truth(self) -> Labels:
        """Without labels, the clusters that the model finds with all views stand in for them."""
        if not (parts := [test.labels for test in self.tests if test.labels]):
            return self.clusters
        values, known = np.vstack([x.values for x in parts]), np.vstack([x.known for x in parts])
        return replace(parts[0], values=values, known=known)

    @property
    def clusters(self) -> Labels:
        return Labels.from_classes(self.scores.argmax(1), [*map(str, range(self.scores.shape[1]))])

    def metric(self, name: str) -> Metric:
        if name not in self.plan.metrics:
            raise UserError(f"The run has no metric {name!r}. {choices(name, self.plan.metrics)}")
        return self.plan.metrics[name]

    def pooled(self, score: Callable[[Pipeline, Rows], np.ndarray]) -> np.ndarray:
        return np.vstack([*map(score, self.pipelines, self.folds)])

    def compared(
        self, metric: Metric, variants: list[np.ndarray], rows: np.ndarray, truth: Labels
    ) -> list[tuple[Estimate, Estimate]]:
        """For other scores of these row numbers, their metric and its change from the model's."""
        own, groups = self.scores[rows], self.groups[rows]
        return paired(self.plan.task, metric, variants, own, truth.take(rows), groups)

    def thinned(self, limit: int) -> HeldOut:
        """A copy with a random sample of about `limit` test rows, if there are more."""
        if len(self) <= limit:
            return self
        rng, share = np.random.default_rng(self.seed), limit / len(self)
        drawn = (x.take(rng.permutation(len(x))[: 1 + int(share * len(x))]) for x in self.tests)
        return replace(self, folds=[replace(x, test=next(drawn)) for x in self.folds])
