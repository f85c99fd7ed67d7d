"""AnnData and MuData files, as their own libraries write them."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mvplatform import UserError
from mvplatform.testing import check_component
from mvplatform_anndata.reader import AnnDataReader

anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::DeprecationWarning", "ignore:.*not unique"
)
KINDS = np.arange(60) % 3
IDS = [f"cell{number}" for number in range(60)]
COUNTS = np.random.default_rng(0).poisson(0.3 + 6 * np.eye(8)[KINDS]).astype(np.float32)
LEVELS = np.random.default_rng(1).normal(size=(60, 3))
GENES = [*"abcdef", "MT-1", "MT-2"]


@pytest.fixture(autouse=True)
def _plain_strings():
    """anndata 0.12 cannot write the string type of pandas 3."""
    with pd.option_context("future.infer_string", False):
        yield


@pytest.fixture
def rna():
    obs = {
        "kind": pd.Categorical(np.array(["B", "T", "NK"])[KINDS]),
        "donor": np.arange(60) // 6,
        "age": np.arange(60),
        "size": LEVELS[:, 0],
        "alive": KINDS > 0,
        "large": KINDS // 2,
    }
    frames = pd.DataFrame(obs, IDS), pd.DataFrame(index=GENES)
    return anndata.AnnData(sparse.csc_matrix(COUNTS), *frames, layers={"twice": 2 * COUNTS})


@pytest.fixture
def cells(rna, folder):
    """The last ten cells have only protein, and the first ten only RNA. Their orders differ."""
    obs = rna.obs[["kind", "donor"]][:9:-1].copy()
    protein = anndata.AnnData(LEVELS[:9:-1], obs, pd.DataFrame(index=[*"xyz"]))
    mudata.MuData({"rna": rna[:50].copy(), "protein": protein}).write(folder / "cells.h5mu")
    return folder / "cells.h5mu"


@pytest.fixture
def single(rna, folder):
    rna.write_h5ad(folder / "rna.h5ad")
    return folder / "rna.h5ad"


def read(path, **settings):
    return AnnDataReader(AnnDataReader.Settings(**settings)).read(path)


def test_contract(cells, single):
    for path in (cells, single):
        assert check_component(AnnDataReader, {"label_columns": "kind"}, {"path": path}) == {}


def test_modalities_are_views_that_some_samples_lack(cells):
    data = read(cells, label_columns="kind", groups="donor")
    data = data.take(data.positions(np.array(IDS)))
    rna, protein = data.views
    assert rna.is_sparse and rna.columns == tuple(GENES) and protein.name == "protein"
    assert_array_equal(rna.values.toarray(), COUNTS[:50])
    assert_array_equal(protein.values, LEVELS[10:])
    assert_array_equal(protein.rows, np.arange(10, 60))
    assert_array_equal(data.labels.classes, np.array([0, 2, 1])[KINDS])
    assert_array_equal(data.groups, np.arange(60) // 6)


def test_matrices_and_features_are_chosen(cells):
    (view,) = read(cells, views={"genes": "rna/layers/twice"}, drop=["MT-*", "a"]).views
    assert view.name == "genes" and view.columns == tuple("bcdef")
    assert_array_equal(view.values, 2 * COUNTS[:50, 1:6])


@pytest.mark.parametrize(
    ("settings", "kind", "names"),
    [
        ({"label_columns": "alive"}, "classes", ("False", "True")),
        ({"label_columns": "large"}, "classes", ("0", "1")),
        ({"label_columns": "kind", "blank": "NK"}, "classes", ("B", "T")),
        ({"label_columns": "kind", "label_kind": "multilabel"}, "multilabel", ("B", "NK", "T")),
        ({"label_columns": ["alive", "large"]}, "multilabel", ("alive", "large")),
        ({"label_columns": "size"}, "numbers", ("size",)),
        ({"label_columns": "age", "label_kind": "numbers"}, "numbers", ("age",)),
    ],
)
def test_kinds_of_label(settings, kind, names, single):
    labels = read(single, **settings).labels
    assert (labels.kind, labels.names) == (kind, names)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"label_columns": "age"}, "views.label_kind=numbers"),
        ({"label_columns": ["kind", "age"]}, "holds text"),
        ({"groups": "doner"}, "Did you mean 'donor'"),
        ({"views": "rnaa"}, "Did you mean 'rna'"),
        ({"drop": "mt-*"}, "no feature matches"),
    ],
)
def test_a_wrong_setting_is_named(settings, cause, cells):
    with pytest.raises(UserError, match=cause):
        read(cells, **settings)


def test_modalities_that_disagree_need_a_choice(rna, folder):
    other = rna.copy()
    other.var_names, other.obs["kind"] = [*"ssuvwxyz"], "nan"
    other.obs.loc["cell0", "kind"] = "T"
    mudata.MuData({"rna": rna, "atac": other}).write(path := folder / "two.h5mu")
    with pytest.raises(UserError, match="as in rna:kind"):
        read(path, label_columns="kind")
    data = read(path, label_columns="atac:kind")
    assert data.labels.labelled.sum() == 1 and data.views[1].columns[:2] == ("s", "s-1")


def huge(file):
    del file["X"]
    file.create_dataset("X", (10**6, 10**6), "f4", chunks=(10, 10))


def linked(file):
    del file["X"]
    file["X"] = h5py.ExternalLink("other.h5", "X")


def out_of_range(file):
    file["X/indices"][0] = 10**6


def repeated(file):
    file["obs/_index"][1] = "cell0"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(huge, "limit"), (linked, "link"), (out_of_range, "damaged"), (repeated, "repeats the ids")],
)
def test_a_bad_file_is_named(damage, cause, single, mvp):
    with h5py.File(single, "r+") as file:
        damage(file)
    message = mvp("inspect", single.name, status=2).stderr
    assert "rna.h5ad" in message and cause in message


def test_a_truncated_file_is_refused(cells):
    whole = cells.read_bytes()
    for length in np.random.default_rng(0).integers(len(whole), size=10):
        cells.write_bytes(whole[:length])
        with pytest.raises(UserError, match="damaged"):
            read(cells)


def test_a_model_of_two_modalities_scores_a_file_of_one(cells, rna, mvp):
    model = "model={use: network, width: 16, train: {epochs: 30, lr: 0.05}}"
    settings = ["--set=views.label_columns=kind", "--set=views.groups=donor", f"--set={model}"]
    common = ["--no-corruptors", "--set=task=classification", "--out=m"]
    mvp("run", "quickstart", "--data", cells, *settings, *common)
    rna[:, ::-1].copy().write_h5ad("new.h5ad")
    found = json.loads(mvp("score", "m", "new.h5ad", "--json").stdout)
    assert found["rows"] == 60 and found["metrics"]["acc"] > 0.8
