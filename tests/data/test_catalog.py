"""Named data sets. Downloads go to a server on the loopback address, never to the real ones."""

import hashlib
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mvplatform import UserError
from mvplatform.builtin.datasets.sources import SOURCES
from mvplatform.recipe.sources import open_source


@pytest.fixture
def server(monkeypatch):
    state = SimpleNamespace(body=b"", status=200, withheld=0, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body) + state.withheld))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        yield state
        http.shutdown()


@pytest.fixture
def small(server, tmp_path, monkeypatch):
    """A catalog set with a toy shape, whose address is the test's server."""
    monkeypatch.setenv("MVP_DATA_DIR", str(tmp_path / "store"))

    def small(name, **changes):
        (source,) = (source for source in SOURCES if source.name == name)
        url = source.entry.url and f"{server.url}/{Path(source.entry.url).name}"
        monkeypatch.setattr(source, "entry", replace(source.entry, url=url, **changes))
        return open_source(name), tmp_path / "store" / name

    return small


@pytest.fixture
def scene(small, server, toy, mat):
    server.body = mat(X=[toy.a, toy.b], Y=toy.classes).read_bytes()
    checksum = hashlib.sha256(server.body).hexdigest()
    return lambda pinned: small(
        "scene15", samples=40, views=2, labels=3, sha256=checksum if pinned else None
    )


def test_the_embedded_sets():
    yeast, digits = open_source("yeast").load(), open_source("handwritten").load()
    assert [view.values.shape for view in yeast.views] == [(2417, 79), (2417, 24)]
    assert yeast.labels.values.sum(1).mean() == pytest.approx(4.237, abs=1e-3)
    assert [view.features for view in digits.views] == [76, 216, 64, 240, 47, 6]
    assert np.bincount(digits.labels.classes).tolist() == [200] * 10


def test_a_set_is_downloaded_once_with_progress(scene, server, capsys):
    source, folder = scene(pinned=True)
    assert source.load().fingerprint == source.load().fingerprint
    assert server.requests == 1
    assert [path.name for path in folder.iterdir()] == ["Scene-15.mat"]
    said = capsys.readouterr().err
    assert "100%" in said and f"from {source.entry.url}\n  into {folder}" in said


def test_offline_downloads_nothing_and_says_how_to_supply_the_files(
    mvp, scene, server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    source, folder = scene(pinned=True)
    run = ["run", "quickstart", "--data=scene15", "--offline"]
    for command in (run, ["inspect", "scene15", "--offline"]):
        assert f"in {folder}" in mvp(*command).stderr
    assert server.requests == 0 and "Put Scene-15.mat" in mvp("list", "views", "scene15").stdout
    source.load()
    assert "40" in mvp("inspect", "scene15", "--offline").stdout


@pytest.mark.parametrize(
    ("fault", "pinned", "cause"),
    [
        ({"status": 404}, False, "404"),
        ({"withheld": 100}, False, "IncompleteRead"),
        ({"body": b"<html>Sign in</html>"}, False, "web page"),
        ({"body": b"other bytes"}, True, "SHA256"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(fault, pinned, cause, scene, server):
    source, folder = scene(pinned)
    vars(server).update(fault)
    with pytest.raises(UserError, match=f"(?s){cause}.*Put Scene-15.mat, .* in {folder}"):
        source.load()
    assert not list(folder.iterdir())


def test_a_mirror_replaces_the_address(small, server, toy, mat):
    small("pascal07", samples=40, views=2, labels=4)
    server.body = mat(X=[toy.a, toy.b], label=toy.labels).read_bytes()
    assert len(open_source("pascal07", [f"views.url={server.url}/copy.mat"]).load()) == 40


@pytest.mark.parametrize("form", ["download", "archive", "unpacked", "six-view"])
def test_every_form_of_a_lear_set_gives_the_same_data(
    form, small, server, lear, mat, read, tmp_path
):
    source, folder = small("espgame", samples=9, labels=4)
    lear(tmp_path / "files", "espgame")
    data = read(tmp_path / "files")
    archive = Path(shutil.make_archive(str(tmp_path / "espgame"), "bztar", tmp_path, "files"))
    server.body = archive.read_bytes()
    folder.mkdir(parents=True)
    if form == "six-view":
        variables = {"X": [view.values for view in data.views], "label": data.labels.values}
        names = {"features": [v.name for v in data.views], "label_names": list(data.labels.names)}
        shutil.move(mat("espgame_six_view.mat", **variables, **names), folder)
    elif form != "download":
        shutil.move(archive if form == "archive" else tmp_path / "files", folder)
    assert source.load().fingerprint == source.load().fingerprint == data.fingerprint
    assert server.requests == (form == "download")


def test_nothing_stands_in_for_a_set(small, toy, mat):
    source, folder = small("pascal07")
    with pytest.raises(UserError, match=f"Put pascal07_six_view.mat, from .* in {folder}"):
        source.load()
    folder.mkdir(parents=True)
    shutil.move(mat("pascal07_six_view.mat", X=[toy.a, toy.b], label=toy.labels), folder)
    with pytest.raises(
        UserError, match=r"40 samples, 2 views and 4 labels, but pascal07 has 9,963"
    ):
        source.load()


def test_noisy_mnist_pools_its_tuning_and_test_parts(small, toy, mat):
    source, folder = small("noisy_mnist", labels=3)
    variables = {}
    parts = {
        ("X", "train"): slice(0, 20),
        ("XV", "tune"): slice(20, 30),
        ("XTe", "test"): slice(30, 40),
    }
    for (view, part), rows in parts.items():
        variables |= {f"{view}1": toy.a[rows], f"{view}2": toy.b[rows]}
        variables[f"{part}Label"] = toy.classes[rows]
    folder.mkdir(parents=True)
    shutil.move(mat("NoisyMNIST.mat", **variables), folder)
    data = source.load()
    assert data.views[1].values.tolist() == toy.b[20:].tolist()
    assert data.labels.classes.tolist() == (toy.classes[20:] - 1).tolist()


def test_fold_files_are_found_in_the_sets_folder(small):
    source, folder = small("scene15")
    with pytest.raises(UserError, match=f"Put masks.mat in {folder}"):
        source.locate("masks.mat")
    folder.mkdir(parents=True)
    (folder / "masks.mat").touch()
    assert source.locate("masks.mat") == folder / "masks.mat"
