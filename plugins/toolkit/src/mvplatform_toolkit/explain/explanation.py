"""All that `mvp explain` finds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mvplatform.evaluation import Estimate
from mvplatform_toolkit.explain.features import Feature, Membership, important_features
from mvplatform_toolkit.explain.held_out import HeldOut
from mvplatform_toolkit.explain.views import Pattern, ViewWorth, worth_of_views

MAX_ROWS = 20_000


@dataclass(frozen=True)
class Explanation:
    rows: int
    metric: str
    score: Estimate
    """The score with all the views that each row has."""
    views: list[ViewWorth]
    patterns: list[Pattern]
    feature_metric: str
    features: list[Feature]

    @classmethod
    def of(cls, held: HeldOut, metric: str | None, top: int, retrain: bool) -> Explanation:
        held, plan = held.thinned(MAX_ROWS), held.plan
        name = metric or next(iter(plan.metrics))
        of_views = held.metric(name)
        # One column seldom changes which class or cluster wins, so features need a finer measure.
        if plan.task.supervised:
            finer = metric or ("log_loss" if "log_loss" in plan.metrics else name)
            of_features = held.metric(finer)
        else:
            finer, of_features = Membership.name, Membership(Membership.Settings())
        rows = np.flatnonzero(held.truth.labelled)
        [(score, _)] = held.compared(of_views, [held.scores[rows]], rows, held.truth)
        views, patterns = worth_of_views(held, of_views, retrain)
        features = important_features(held, of_features, top)
        return cls(len(rows), name, score, views, patterns, finer, features)
