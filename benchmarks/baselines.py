"""The scores and times of the narrow DICNet and of iMVWL."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import corel5k, main, spread, table, timed_run

METRICS = {"ap": "AP", "one_minus_rl": "1-RL", "auc": "AUC"}


def folds(folder: Path) -> None:
    """The two quick recipes on the five folds of four-view Corel5k."""

    def rows() -> Iterator[list[str]]:
        for recipe in ("dicnet_corel5k_fast", "imvwl_corel5k"):
            result, timing = timed_run(recipe, **corel5k(folder))
            yield [f"`{recipe}`", *_spreads(result.metrics), str(timing)]
        yield ["Label frequencies", *_spreads(result.summary["prior"]), ""]

    table(["Recipe", *METRICS.values(), "Time a seed"], rows())


def _spreads(metrics: dict[str, Any]) -> list[str]:
    return [spread(metrics[name]["values"]) for name in METRICS]


if __name__ == "__main__":
    main(__doc__, {"folds": folds})
