"""Five published data sets, read from their files as they are, with settings alone."""

import json
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

from common import MVP, main, table

PATCHSEQ = "m1_patchseq"
SETTINGS = {
    "patchseq": [
        f"views.views={{ephys: {PATCHSEQ}_ephys_features, morphology: {PATCHSEQ}_morph_features, "
        f"profile: {PATCHSEQ}_morph_zprofiles}}",
        "views.id=[Cell, cell id]",
        "views.label_columns=RNA family",
        "views.blank=low quality",
        "views.groups=Mouse",
        "views.drop=[cell class, normalized layer]",
    ],
    "rosmap": [
        "views.views={mrna: 1_tr, methylation: 2_tr, mirna: 3_tr}",
        "views.labels=labels_tr",
        "views.id=none",
    ],
    "breast/train": [],
    "microbiome.h5mu": ["views.label_columns=body_subsite", "views.groups=subject_id"],
    "miniacc": [],
}
TEST_PARTS = {
    "rosmap": (
        "rosmap",
        ["views.views={mrna: 1_te, methylation: 2_te, mirna: 3_te}", "views.labels=labels_te"],
    ),
    "breast/train": ("breast/test", []),
}
METRICS = ("acc", "balanced_acc", "auroc", "log_loss")


def mvp(*arguments: str | Path, settings: Sequence[str]) -> str:
    command = [*map(str, arguments), *(part for x in settings for part in ("--set", x))]
    done = subprocess.run([*MVP, *command], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"mvp {shlex.join(command)}\n{done.stderr}")
    return done.stdout


def reading(folder: Path) -> None:
    def row(name: str) -> list[Any]:
        found = json.loads(
            mvp("inspect", folder / "users" / name, "--json", settings=SETTINGS[name])
        )
        widths = ", ".join(str(view["features"]) for view in found["views"])
        labels = "{count} {kind}".format(**found["labels"])
        return [
            name,
            found["samples"],
            widths,
            found["complete_samples"],
            labels,
            found["groups"] or "-",
        ]

    header = ["Data", "Samples", "Features of each view", "With every view", "Labels", "Groups"]
    table(header, map(row, SETTINGS))


def scores(folder: Path) -> None:
    folder = folder.resolve()

    def rows(name: str) -> Iterator[list[Any]]:
        data, settings = folder / "users" / name, SETTINGS[name]
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            out = Path("run")
            refit = "--refit" if name in TEST_PARTS else "--no-refit"
            options = ["--data", data, "--out", out, "--seeds=0", refit]
            mvp("run", "auto_classification", *options, settings=settings)
            metrics = json.loads(Path(out, "result.json").read_bytes())["metrics"]
            count = len(Path(out, "seed-0/predictions.csv").read_text().splitlines()) - 1
            yield [name, "5 folds", count, *(f"{metrics[x]['mean']:.3f}" for x in METRICS)]
            if name in TEST_PARTS:
                part, more = TEST_PARTS[name]
                test = json.loads(
                    mvp("score", out, folder / "users" / part, "--json", settings=more)
                )
                figures = (f"{test['metrics'][x]:.3f}" for x in METRICS)
                yield [name, "its own test part", test["rows"], *figures]

    with_classes = [name for name in SETTINGS if name != "miniacc"]
    table(["Data", "Scored on", "Rows", *METRICS], (x for name in with_classes for x in rows(name)))


if __name__ == "__main__":
    main(__doc__, {"reading": reading, "scores": scores})
