"""DMHNF on Corel5k: its scores and time, its ablations, and label noise against the baselines."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import corel5k, main, measured_command, spread, table, timed, timed_run

import mvplatform
from mvplatform.data import caching, new_cache
from mvplatform.evaluation import run_trial

METRICS = {
    "ap": "AP",
    "one_minus_hl": "1-HL",
    "one_minus_rl": "1-RL",
    "auc": "AUC",
    "one_minus_oe": "1-OE",
    "one_minus_cov": "1-Cov",
}
FILTER = "model.losses.filtered_bce"
VARIANTS = {
    "no graph": ("dmhnf_corel5k", {"model.graph": None}),
    "transductive": ("dmhnf_corel5k", {"transductive": True}),
    "`dmhnf_corel5k_paper`": ("dmhnf_corel5k_paper", {}),
}
ABLATIONS = {
    "no neighbour vote": {"model.vote": 0.0},
    "no label-set vote": {"model.label_vote": 0.0},
    "ordinary graphs": {"model.graph": "knn_graph"},
    "no noise filter": {f"{FILTER}.filters": "none"},
    "one noise filter": {f"{FILTER}.filters": "shared"},
    "semantic hypergraph alone": {f"{FILTER}.hypergraphs": "semantic"},
    "label vectors from names": {
        f"{FILTER}.text_encoder": "sentence-transformers/all-MiniLM-L6-v2"
    },
}
TRANSFORMS = ["hellinger", {"use": "pca", "dims": 256, "whiten": 0.5}, "normalize"]
# Under each reading of the noise, every method chooses among three trials on fold 0.
VOTES = [{"model": {"vote": a, "label_vote": b}} for a, b in ((0.0, 0.0), (0.5, 0.0), (0.5, 0.6))]
CONTENDERS = {
    "DMHNF": ("dmhnf_corel5k", VOTES),
    "DMHNF with no filter": ("dmhnf_corel5k", [{f"{FILTER}.filters": "none"} | v for v in VOTES]),
    "DICNet, narrow": ("dicnet_corel5k_fast", [{"model.train.lr": r} for r in (1e-3, 4e-3, 1e-2)]),
    "iMVWL": ("imvwl_corel5k", [{"model.ridge": ridge} for ridge in (0.25, 1.0, 4.0)]),
}
ESPGAME_VIEWS = {
    "DenseHue.hvecs": 100,
    "DenseSift.hvecs": 1000,
    "Gist.fvec": 512,
    "Hsv.hvecs32": 4096,
    "Rgb.hvecs32": 4096,
    "Lab.hvecs32": 4096,
    "annot.hvecs": 268,
}


def _row(name: str, metrics: dict[str, Any], time: str = "") -> list[str]:
    return [name, *(spread(metrics[key]["values"]) for key in METRICS), time]


def default(folder: Path) -> None:
    result, timing = timed_run("dmhnf_corel5k", **corel5k(folder))
    rows = [
        _row("`dmhnf_corel5k`", result.metrics, str(timing)),
        _row("Label frequencies", result.summary["prior"]),
    ]
    table(["", *METRICS.values(), "Time a fold"], rows)


def variants(folder: Path) -> None:
    rows = (
        _row(name, mvplatform.run(recipe, set=changes, **corel5k(folder)).metrics)[:-1]
        for name, (recipe, changes) in VARIANTS.items()
    )
    table(["", *METRICS.values()], rows)


def ablations(folder: Path) -> None:
    def ap(changes: dict[str, Any]) -> np.ndarray:
        result = mvplatform.run("dmhnf_corel5k", seeds=range(3), set=changes, **corel5k(folder))
        return np.array(result.metrics["ap"]["values"])

    def rows() -> Iterator[list[str]]:
        yield ["default", spread(whole := ap({})), ""]
        for name, changes in ABLATIONS.items():
            yield [name, spread(scores := ap(changes)), spread(scores - whole, "+")]

    with caching(new_cache()):
        table(["Variant", "AP", "Paired difference"], rows())


def noise(folder: Path) -> None:
    def rows(scheme: str) -> Iterator[list[str]]:
        noisy = [{"use": "missing_views"}, {"use": "label_noise", "scheme": scheme}]
        ours = None
        for name, (recipe, trials) in CONTENDERS.items():
            shared = {"corruptors": noisy, "transforms": TRANSFORMS}
            plans = [
                mvplatform.plan_for(recipe, set=shared | trial, **corel5k(folder))
                for trial in trials
            ]
            tried = [run_trial(plan, 0, device) for plan in plans]
            best = int(np.argmax([trial.record["validation"]["ap"] for trial in tried]))
            runs = [
                tried[best],
                *(run_trial(plans[best], seed, device) for seed in range(1, 5)),
            ]
            scores = np.array([trial.record["metrics"]["ap"] for trial in runs])
            ours = scores if ours is None else ours
            key, value = [*trials[best].items()][-1]
            yield [name, f"{key}={value}", spread(scores), spread(ours - scores, "+"), _rates(runs)]

    device = mvplatform.pick_device("auto")
    with caching(new_cache()):
        for scheme in ("count_matched", "per_entry"):
            header = [scheme, "Chosen", "AP", "DMHNF's lead", "False positives, false negatives"]
            table(header, rows(scheme))


def _rates(runs: list[mvplatform.Trial]) -> str:
    """Those that the label hypergraph's filter estimated, and those that were injected."""
    keys = ["false_positive_rate_labels", "false_negative_rate_labels"]
    if keys[0] not in runs[0].diagnostics:
        return ""
    found, real = (
        np.mean([[run.diagnostics[key] for key in keys] for run in runs], 0),
        runs[0].record["rates"]["label_noise"],
    )
    injected = f"{real['flipped_negatives']:.4f}, {real['removed_positives']:.2f}"
    return f"{found[0]:.4f}, {found[1]:.2f} (injected: {injected})"


def espgame(_: Path) -> None:
    """The whole command on generated files of ESPGame's shape: time and memory, and no score."""
    with tempfile.TemporaryDirectory() as scratch:
        _write_lear(Path(scratch, "espgame"))
        settings = ["--set=model.train.epochs=100", "--set=model.train.patience=null"]
        with timed() as timing:
            summary, peak = measured_command(scratch, "dmhnf_espgame", *settings)
    row = [
        summary["device"],
        str(timing),
        f"{summary['seconds']['total']['mean']:.1f}",
        f"{peak:.2f}",
    ]
    table(["Device", "Time, whole command", "Seconds for the seed", "Peak GB"], [row])


def _write_lear(folder: Path) -> None:
    folder.mkdir()
    rng = np.random.default_rng(0)
    (folder / "espgame_dictionary.txt").write_text("\n".join(f"word{n}" for n in range(268)))
    types = {"hvecs": ("<u2", "<u2"), "fvec": ("<u4", "<f4"), "hvecs32": ("<u4", "<u4")}
    for part, rows in (("train", 18_689), ("test", 2_081)):
        for name, width in ESPGAME_VIEWS.items():
            length, value = types[name.partition(".")[2]]
            records = np.zeros(rows, [("length", length), ("values", value, width)])
            records["length"] = width
            draws = rng.integers(0, 268, (rows, width), dtype=np.uint16)
            records["values"] = draws < 5 if name.startswith("annot") else draws
            records.tofile(folder / f"espgame_{part}_{name}")


if __name__ == "__main__":
    main(
        __doc__, {table.__name__: table for table in (default, variants, ablations, noise, espgame)}
    )
