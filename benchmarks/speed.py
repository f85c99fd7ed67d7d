"""The platform's own speed, each figure as a ratio measured in one run. The data is generated."""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from common import MVP, corel5k, main, table, timed

import mvplatform
from mvplatform.nn import Dropout, mlp
from mvplatform.testing import toy_data


def best(action: Callable[[], object], runs: int = 3) -> float:
    return min(timeit.repeat(action, number=1, repeat=runs))


def command(*arguments: object, cwd: str, runs: int = 1, **variables: str) -> float:
    def call() -> None:
        subprocess.run(
            [*map(str, arguments)],
            cwd=cwd,
            env=os.environ | variables,
            check=True,
            capture_output=True,
        )

    return best(call, runs)


def layer(_: Path) -> None:
    """One hypergraph layer with its linear map, forward and backward, on 20,000 x 256."""
    from torch_geometric.nn import HypergraphConv

    points = torch.from_numpy(
        toy_data(rows=20_000, views=[64], outputs=50, missing=0).views[0].values
    )
    unweighted = {"use": "knn_hypergraph", "k": 10, "temperature": None}
    graph = mvplatform.resolve(mvplatform.GraphBuilder, unweighted).build().build(points)
    edges, members = graph.links.tocoo().coords
    index = torch.tensor(np.stack([members, edges]), dtype=torch.long)
    x, theirs = torch.randn(20_000, 256, requires_grad=True), HypergraphConv(256, 256, bias=False)
    layers = {
        "HypergraphConv": lambda: theirs(x, index),
        "mvplatform": lambda: graph.propagate(theirs.lin(x)),
    }
    torch.testing.assert_close(*(forward() for forward in layers.values()), atol=1e-4, rtol=1e-4)
    gradient, rows = torch.randn_like(x), []
    for name, forward in layers.items():

        def step(forward: Callable[[], torch.Tensor] = forward) -> None:
            torch.autograd.grad(forward(), [x, theirs.lin.weight], gradient)

        rows.append((name, best(step, 7), _peak_bytes(step)))
    table(
        ["", "ms", "Speed-up", "Peak MB", "Share of memory"],
        (
            [
                n,
                f"{1e3 * t:.0f}",
                f"{rows[0][1] / t:.1f}",
                f"{m / 1e6:.0f}",
                f"{m / rows[0][2]:.2f}",
            ]
            for n, t, m in rows
        ),
    )


def _peak_bytes(step: Callable[[], None]) -> int:
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    events = [
        event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"
    ]
    return int(
        np.cumsum([event.nbytes() for event in sorted(events, key=lambda e: e.start_ns())]).max()
    )


def dropout(_: Path) -> None:
    """Our dropout against torch's, forward and backward, on 3,500 x 256."""
    x = torch.randn(3500, 256, requires_grad=True)
    ours, theirs = (
        best(lambda layer=layer: torch.autograd.grad(layer(x), x, x), 50)
        for layer in (Dropout(0.4), torch.nn.Dropout(0.4))
    )
    table(
        ["ms", "torch", "Speed-up"],
        [[f"{x:.1f}" for x in (1e3 * ours, 1e3 * theirs, theirs / ours)]],
    )


def heap(_: Path) -> None:
    """Steps of a wide network, with the loop's reuse of freed memory and without it."""
    from mvplatform.training.memory import reusing_freed_memory

    network, x = mlp([4096, 3277, 3277, 1500]), torch.randn(64, 4096)

    def step() -> None:
        torch.autograd.grad(network(x).sum(), list(network.parameters()))

    plain = best(step, 10)
    with reusing_freed_memory():
        reusing = best(step, 10)
    table(
        ["ms a step", "Without", "Speed-up"],
        [[f"{x:.1f}" for x in (1e3 * reusing, 1e3 * plain, plain / reusing)]],
    )


def metrics(_: Path) -> None:
    """Our six against scikit-learn's ranking AP, ranking loss and coverage, on 25,000 x 291."""
    from sklearn import metrics as peer

    rng = np.random.default_rng(0)
    truth, scores = rng.random((25_000, 291)) < 0.02, rng.random((25_000, 291), dtype=np.float32)
    labels = mvplatform.Labels(
        "multilabel", tuple(map(str, range(291))), truth, np.ones_like(truth)
    )
    plan = mvplatform.plan_for({"model": "prior"}, data=toy_data())
    functions = (
        peer.label_ranking_average_precision_score,
        peer.label_ranking_loss,
        peer.coverage_error,
    )
    ours, theirs = (
        best(lambda: plan.measure(scores, labels)),
        best(lambda: [f(truth, scores) for f in functions], 1),
    )
    table(
        ["Seconds", "scikit-learn", "Speed-up"],
        [[f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]],
    )


def predict(_: Path) -> None:
    """`mvp predict` on one row, against importing what the model computes with."""
    needs = {
        "quickstart": "torch",
        "auto_multilabel": "torch",
        "dmhnf_yeast": "torch, torch_geometric, scipy.sparse",
    }
    rows = []
    for recipe, libraries in needs.items():
        with tempfile.TemporaryDirectory() as scratch:
            mvplatform.run(recipe, seeds=[0], out=Path(scratch, "run"))
            np.savez(
                Path(scratch, "row.npz"), expression=np.ones((1, 79)), phylogeny=np.ones((1, 24))
            )
            ours = command(*MVP, "predict", "run", "row.npz", "--out=row.csv", cwd=scratch, runs=3)
            imports = command(sys.executable, "-c", f"import {libraries}", cwd=scratch, runs=3)
        rows.append(
            [f"`{recipe}`", f"{ours:.2f}", f"{libraries}: {imports:.2f}", f"{ours / imports:.2f}"]
        )
    table(["Model", "Seconds", "Importing", "Ratio"], rows)


def startup(_: Path) -> None:
    """One epoch and one seed of `quickstart` with an existing store, against `import torch`."""
    run = [*MVP, "run", "quickstart", "--seeds=0", "--set=model.train.epochs=1"]
    # An installed package has its bytecode, which the first of these runs writes.
    cached = {"PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryDirectory() as scratch:
        ours = min(command(*run, f"--out=run{n}", cwd=scratch, **cached) for n in range(6))
        imports = command(sys.executable, "-c", "import torch", cwd=scratch, runs=5, **cached)
    table(
        ["Seconds", "`import torch`", "Ratio"],
        [[f"{ours:.2f}", f"{imports:.2f}", f"{ours / imports:.2f}"]],
    )


def quick(folder: Path) -> None:
    """`quick_multilabel` on Corel5k's fold 0 as a whole command, with a new MLflow store."""
    options = [f"--{key}={path.resolve()}" for key, path in corel5k(folder).items()]
    with tempfile.TemporaryDirectory() as scratch, timed() as timing:
        command(
            *MVP,
            "run",
            "quick_multilabel",
            "--seeds=0",
            "--device=cpu",
            "--out=out",
            *options,
            cwd=scratch,
        )
        ap = json.loads(Path(scratch, "out/result.json").read_text())["metrics"]["ap"]["mean"]
    table(["Test AP", "Time"], [[f"{ap:.3f}", str(timing)]])


def _study(scratch: str, model: str, cells: int) -> str:
    rates = [number / cells for number in range(cells)]
    grid = f"grid: {{corruptors.missing_views.rate: {rates}}}"
    Path(scratch, "study.yaml").write_text(f"extends: quickstart\nmodel: {model}\n{grid}")
    return "study.yaml"


def cells(_: Path) -> None:
    """A study of the `prior` model on Yeast, as a whole command: nearly all of it is overhead."""
    rows = []
    for count in (200, 2000):
        with tempfile.TemporaryDirectory() as scratch:
            seconds = command(
                *MVP, "run", _study(scratch, "prior", count), "--device=cpu", cwd=scratch
            )
            compared = command(*MVP, "compare", "runs/study", cwd=scratch)
            paper = command(*MVP, "compare", "runs/study", "--paper", "--out=t.tex", cwd=scratch)
        rows.append([count, f"{seconds / count:.3f}", f"{compared:.1f}", f"{paper:.1f}"])
    table(["Cells", "Seconds a cell", "Seconds for `mvp compare`", "With `--paper`"], rows)


def jobs(_: Path) -> None:
    """64 small networks, as a whole command, with one thread a job."""
    seconds = []
    for count in (1, 2):
        with tempfile.TemporaryDirectory() as scratch:
            study = _study(scratch, "{train: {epochs: 100, patience: null}}", 64)
            seconds.append(
                command(
                    *MVP,
                    "run",
                    study,
                    "--device=cpu",
                    f"--jobs={count}",
                    cwd=scratch,
                    OMP_NUM_THREADS="1",
                )
            )
    table(
        ["One job, seconds", "Two jobs", "Speed-up"],
        [[*(f"{s:.0f}" for s in seconds), f"{seconds[0] / seconds[1]:.2f}"]],
    )


if __name__ == "__main__":
    tables = (layer, dropout, heap, metrics, predict, startup, quick, cells, jobs)
    main(__doc__, {table.__name__: table for table in tables})
