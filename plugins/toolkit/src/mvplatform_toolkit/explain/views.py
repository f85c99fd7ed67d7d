"""The score with only some of the views."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations

import numpy as np

from mvplatform import Dataset, Metric, Model, Pipeline, Spec, UserError
from mvplatform.evaluation import Estimate, Rows, fit_rows
from mvplatform_toolkit.explain.held_out import HeldOut

MAX_PATTERNS = 15
Views = tuple[int, ...]


@dataclass(frozen=True)
class Score:
    rows: int
    score: Estimate
    change: Estimate
    """The difference from the score of the same rows with all the views that they have."""


@dataclass(frozen=True)
class ViewWorth:
    view: str
    alone: Score | None
    removed: Score | None
    """The score without this view, on the rows that have it and another."""


@dataclass(frozen=True)
class Pattern:
    views: list[str]
    given: Score | None
    """The score of the rows that have these views, with any others hidden."""
    natural: Score | None
    """The score of the rows that have these views and no other."""


def worth_of_views(
    held: HeldOut, metric: Metric, retrain: bool = False
) -> tuple[list[ViewWorth], list[Pattern]]:
    """By default views are hidden from the run's model. `retrain` fits a new one without them."""
    names, present = [view.name for view in held.plan.data.views], held.present
    everything, model = tuple(range(len(names))), held.plan.recipe.model
    if retrain:
        _refuse_settings_by_view(model)

    @cache
    def scores_with(views: Views) -> np.ndarray | None:
        if views == everything:
            return held.scores
        if retrain and any(len(views) < x.component.min_views for x in model.walk()):
            return None
        return held.pooled(partial(_scores_with, views, held, retrain))

    @cache
    def scored(views: Views, mask: bytes) -> Score | None:
        rows = np.flatnonzero(np.frombuffer(mask, bool) & held.truth.labelled)
        if not len(rows) or (scores := scores_with(views)) is None:
            return None
        return Score(len(rows), *held.compared(metric, [scores[rows]], rows, held.truth)[0])

    def score(views: Views, mask: np.ndarray) -> Score | None:
        return scored(views, mask.tobytes())

    worths = []
    for view, name in enumerate(names):
        has, others = present[:, view], everything[:view] + everything[view + 1 :]
        removed = score(others, has & present[:, list(others)].any(1))
        worths.append(ViewWorth(name, score((view,), has), removed))
    patterns = []
    for views in _patterns(present):
        has = np.asarray(present[:, views].all(1))
        natural = score(everything, has & (present.sum(1) == len(views)))
        patterns.append(Pattern([names[at] for at in views], score(views, has), natural))
    return worths, [pattern for pattern in patterns if pattern.given or pattern.natural]


def _patterns(present: np.ndarray) -> list[Views]:
    """Every set of views if they are few, else the sets that most rows have. Larger ones first."""
    count = present.shape[1]
    if 2**count - 1 <= MAX_PATTERNS:
        return [x for size in range(count, 0, -1) for x in combinations(range(count), size)]
    found = Counter(tuple(np.flatnonzero(row).tolist()) for row in present)
    return sorted((x for x, _ in found.most_common(MAX_PATTERNS)), key=lambda x: (-len(x), x))


def _scores_with(
    views: Views, held: HeldOut, retrain: bool, pipeline: Pipeline, rows: Rows
) -> np.ndarray:
    """The scores of a fold's test rows, which are NaN where a row has none of these views."""
    scores = np.full((len(rows.test), held.scores.shape[1]), np.nan, held.scores.dtype)
    if not len(kept := np.flatnonzero(rows.test.present[:, views].any(1))):
        return scores
    if retrain:
        validation = rows.validation and _only(rows.validation, views)
        train, test = _only(rows.train, views), _only(rows.test, views)
        fewer = replace(rows, train=train, validation=validation or None, test=test)
        scores[kept] = fit_rows(held.plan, fewer, held.seed, pipeline.model.device).predict(test)
    else:
        test = rows.test.take(kept)
        shown = np.isin(np.arange(len(test.views)), views)
        scores[kept] = pipeline.predict(test.keep_views(test.present & shown))
    return scores


def _only(data: Dataset, views: Views) -> Dataset:
    fewer = replace(data, views=tuple(data.views[at] for at in views))
    return fewer.take(np.flatnonzero(fewer.present.any(1)))


def _refuse_settings_by_view(model: Spec[Model]) -> None:
    for spec in model.walk():
        if getattr(spec.settings, "views", None):
            raise UserError(
                f"{spec.use!r} is set to particular views, so --retrain cannot leave any out. "
                "Explain the run without it, or compare runs with different `select_views`."
            )
