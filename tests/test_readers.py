"""A plugin's format, raw views, and what reaches a transform."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import Field

import mvplatform
from mvplatform import Dataset, Labels, Reader, Source, Transform, UserError, View
from mvplatform.registry import installed

NETWORK = {"use": "network", "width": 16, "dropout": 0, "train": {"epochs": 60, "lr": 0.03}}


def notes(path, sep):
    classes, texts = zip(*(x.split(sep) for x in Path(path).read_text().splitlines()), strict=True)
    rows = np.arange(len(texts))
    view = View("note", np.array(texts, object)[:, None], rows, kind="text")
    return Dataset(rows, (view,), Labels.from_classes(np.array(classes, int), "ab"))


class Notes(Reader):
    """A class and a text on each line."""

    name = "notes"
    suffixes = (".notes",)

    class Settings(Reader.Settings):
        mark: str = Field(":", description="What follows the class.")

    def read(self, path, expected=None):
        return notes(path, self.settings.mark)


class Vowels(Transform):
    name = "vowels"
    view_kinds = ("text",)

    def apply(self, view, fitted):
        assert self.device.type == "cpu"
        counts = [[text.count(vowel) for vowel in "ao"] for text in view.cells(0)]
        return View(view.name, np.reshape(counts, (-1, 2)), view.rows)


@pytest.fixture
def install(monkeypatch, plugin):
    def install(*components):
        extended = installed().extended(plugin(*components))
        monkeypatch.setattr(installed(), "__dict__", vars(extended))

    return install


@pytest.fixture
def lines(folder):
    text = "".join(f"{row % 2}|note {row} says {'ao'[row % 2] * 3}\n" for row in range(60))
    (folder / "d.notes").write_text(text)
    (folder / "new.notes").write_text("0|never seen ooo\n0|aaa\n")


def test_a_plugins_format_and_raw_text_work_in_every_command(mvp, lines, install, monkeypatch):
    install(Notes, Vowels)
    built, original = [], Vowels.__init__
    monkeypatch.setattr(Vowels, "__init__", lambda *given: built.append(original(*given)))
    assert "raw text" in mvp("inspect", "d.notes", "--set=views.mark=|").stdout
    run = ["run", "quickstart", "--data=d.notes", "--set=task=null", "--set=views.mark=|"]
    run += ["--no-corruptors", "--set=model.train.lr=0.1", "--set=model.train.monitor=log_loss"]
    assert "holds raw text" in mvp(*run, status=2).stderr
    mvp(*run, "--set=transforms=[vowels, standardize]", "--out=r")
    # Once for the fit, and once more where the run tries the saved model.
    assert len(built) == 2 and "says" not in Path("r/seed-0/model/model.json").read_text()
    mvp("predict", "r", "new.notes", "--out=p.csv")
    assert (pd.read_csv("p.csv")["b"] > 0.5).tolist() == [True, False]
    assert "does not apply" in mvp("inspect", "d.notes", "--set=views.sep=;", status=2).stderr


def test_two_readers_that_claim_one_path_are_refused_by_name(mvp, lines, install):
    install(Notes, type("Memos", (Notes,), {"name": "memos"}))
    message = mvp("inspect", "d.notes", status=2).stderr
    assert "memos and notes" in message and "views.reader=memos" in message
    mvp("inspect", "d.notes", "--set=views.reader=memos", "--set=views.mark=|")


def test_a_saved_model_reads_new_rows_with_the_source_of_its_own(lines, plugin):
    class NoteFile(Source):
        name = "note_file"

        class Settings(Source.Settings):
            path: str
            mark: str = ":"

        def load(self):
            return notes(self.settings.path, self.settings.mark)

    plugins, views = plugin(NoteFile), {"use": "note_file", "path": "d.notes", "mark": "|"}
    mvplatform.run({"views": views, "model": "prior"}, plugins=plugins, out="r")
    assert mvplatform.load("r", plugins=plugins).predict("new.notes").shape == (2, 2)
    with pytest.raises(UserError, match="note_file"):
        mvplatform.load("r").predict("new.notes")


@pytest.mark.parametrize("model", ["prior", NETWORK | {"transforms": ["one_hot"]}])
def test_a_saved_model_holds_no_text_of_held_out_rows(folder, model):
    table = pd.DataFrame(
        {"who": [f"person-{chr(97 + n // 9)}{chr(97 + n % 9)}" for n in range(40)]}
    )
    table.assign(x=np.arange(40) % 7, label=["no", "yes"] * 20).to_csv("t.csv", index_label="id")
    views = {"use": "file", "path": "t.csv", "label_columns": ["label"]}
    mvplatform.run({"views": views, "model": model}, out="r")
    saved, tested = (
        (folder / "r/seed-0/model/model.json").read_text(),
        pd.read_csv("r/seed-0/predictions.csv", index_col="id"),
    )
    held = table["who"].map(saved.__contains__)
    assert not held[tested.index].any() and held.sum() == (0 if model == "prior" else 28)
    again = mvplatform.load("r").predict("t.csv")[tested.index]
    np.testing.assert_allclose(again, tested, atol=1e-6)


@pytest.mark.parametrize("model", [NETWORK, "kernel_ridge"])
def test_a_large_offset_loses_nothing(model):
    seconds, rows = np.random.default_rng(0).uniform(0, 60, (300, 1)), np.arange(300)
    labels = Labels.from_classes((seconds[:, 0] > 30).astype(int), "ab")
    plain, far = (Dataset(rows, (View("t", seconds + x, rows),), labels) for x in (0, 1.7e9))
    scores = [mvplatform.run({"model": model}, data=x).metrics["acc"]["mean"] for x in (plain, far)]
    assert scores[1] == pytest.approx(scores[0], abs=0.03) and scores[1] > 0.9
    assert (
        replace(far, views=(View("t", seconds[::-1] + 1.7e9, rows),)).fingerprint != far.fingerprint
    )


def test_a_reader_that_fails_on_a_path_stops_no_other(mvp, lines, install):
    failing = {"name": "memos", "takes": classmethod(lambda cls, path: path.absent)}
    install(Notes, type("Memos", (Notes,), failing))
    assert "'memos' was passed over" in mvp("inspect", "d.notes", "--set=views.mark=|").stderr
