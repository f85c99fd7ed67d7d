"""How well a hidden view is recovered, beside ridge regression and nearest neighbours.

python benchmarks/impute.py DATA_FOLDER [breast] [others]
"""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import main, spread, table
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvplatform
from mvplatform import MultiViewImputer

Views = Sequence[np.ndarray]
Method = Callable[[Views, np.ndarray, Views], np.ndarray]
PENALTIES = np.logspace(-1, 5, 25)


def ours(known: Views, target: np.ndarray, new: Views) -> np.ndarray:
    return MultiViewImputer().fit([*known, target]).transform([*new, None])[-1]


def on_joined_views(regressor: Any) -> Method:
    pipeline = make_pipeline(StandardScaler(), regressor)
    return lambda known, target, new: pipeline.fit(np.hstack(known), target).predict(np.hstack(new))


METHODS = {
    "MultiViewImputer": ours,
    "Ridge": on_joined_views(RidgeCV(PENALTIES)),
    "Ridge, a penalty for each column": on_joined_views(RidgeCV(PENALTIES, alpha_per_target=True)),
    "5 nearest neighbours": on_joined_views(KNeighborsRegressor(5)),
}


def recovered(method: Method, views: Views, hidden: int, seed: int) -> float:
    """The variance-weighted R² of all rows, each filled by a fit on the other four folds."""
    target, others = views[hidden], [x for at, x in enumerate(views) if at != hidden]
    filled = np.empty(target.shape)
    for train, test in KFold(5, shuffle=True, random_state=seed).split(target):
        filled[test] = method([x[train] for x in others], target[train], [x[test] for x in others])
    return r2_score(target, filled, multioutput="variance_weighted")


def breast(folder: Path) -> None:
    """Protein from mRNA and miRNA, on three divisions into folds."""
    files = (folder / f"users/breast/train/{name}.csv" for name in ("mrna", "mirna", "protein"))
    views = [pd.read_csv(file, index_col=0).sort_index().to_numpy() for file in files]

    def rows() -> Iterator[list[str]]:
        for name, method in METHODS.items():
            started = time.process_time()
            scores = [recovered(method, views, 2, seed) for seed in range(3)]
            seconds = (time.process_time() - started) / 15
            yield [name, spread(scores), ", ".join(f"{x:.3f}" for x in scores), f"{seconds:.2f}"]

    table(["Method", "R²", "Each division", "Processor seconds a fold"], rows())


def others(folder: Path) -> None:
    rosmap = [np.loadtxt(folder / f"users/rosmap/{n}_tr.csv", delimiter=",") for n in (1, 2, 3)]
    digits = mvplatform.plan_for("auto", data="handwritten").data.take(np.arange(0, 2000, 4)).views
    cases = [(f"rosmap, view {at + 1}", rosmap, at) for at in range(3)]
    cases += [
        (f"Handwritten, {digits[at].name}", [x.values for x in digits[:3]], at) for at in (0, 1)
    ]
    rows = (
        [name, *(f"{recovered(method, views, hidden, 0):.3f}" for method in METHODS.values())]
        for name, views, hidden in cases
    )
    table(["Hidden view", *METHODS], rows)


if __name__ == "__main__":
    main(__doc__, {"breast": breast, "others": others})
