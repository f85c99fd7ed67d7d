"""Folders of images, which are read as paths and not decoded."""

import json

import pytest

import mvplatform


@pytest.fixture
def data(folder):
    """Writes a table with these ids, its labels, and files that stand for images."""

    def write(ids, *images):
        (folder / "data").mkdir()
        for name, column in (("facts", "size"), ("labels", "kind")):
            cells = [f"{at}.5" if name == "facts" else "ab"[at % 2] for at in range(len(ids))]
            lines = [f"id,{column}", *map(",".join, zip(ids, cells, strict=True))]
            (folder / f"data/{name}.csv").write_text("\n".join(lines))
        for name in images:
            (path := folder / "data" / name).parent.mkdir(exist_ok=True)
            path.write_text(name)

    return write


def read(**settings):
    changes = {f"views.{key}": value for key, value in settings.items()}
    data = mvplatform.plan_for({"model": "prior"}, data="data", set=changes).data
    return {
        view.name: {
            str(data.ids[row]): x.name for row, x in zip(view.rows, view.cells(0), strict=True)
        }
        if view.kind == "images"
        else None
        for view in data.views
    }


@pytest.mark.parametrize(
    ("ids", "files"),
    [
        (["a", "b", "c"], ["a.jpg", "c.PNG"]),
        (["7", "8", "10"], ["007.jpg", "010.jpg"]),
        (["a.jpg", "b.jpg", "c.jpg"], ["a.jpg", "c.jpg"]),
    ],
)
def test_images_join_by_id(data, ids, files):
    data(ids, *(f"photo/{name}" for name in [*files, "._a.jpg", "Thumbs.db"]))
    assert read() == {"facts": None, "photo": {ids[0]: files[0], ids[2]: files[1]}}


def test_a_folder_of_figures_is_left_out(data, caplog):
    data([*"abc"], "figures/overview.png")
    assert list(read()) == ["facts"] and "'overview.png' are no ids" in caplog.text


def test_folders_are_chosen_and_named_like_tables(data):
    data([*"abc"], *(f"{view}/{x}.png" for view in ("front", "back") for x in "abc"))
    assert list(read(views=["facts"])) == ["facts"]
    assert list(read(views=["back"])) == ["back"]
    assert list(read(views={"table": "facts", "street": "front"})) == ["table", "street"]


def test_images_need_no_table(data, mvp, folder):
    data([*"abc"], *(f"photo/{x}.png" for x in "abc"))
    for table, labels in (("facts", {"kind": "classes", "count": 2}), ("labels", None)):
        (folder / f"data/{table}.csv").unlink()
        summary = json.loads(mvp("inspect", "data", "--json").stdout)
        assert summary["labels"] == labels and summary["views"][0]["observed"] == 3


def test_doubled_and_oversized_files_are_named(data, mvp, folder):
    data([*"abc"], "photo/a.png", "photo/a.jpg", "photo/b.png")
    assert "several images of the ids 'a'" in mvp("inspect", "data").stderr
    (folder / "data/photo/a.jpg").unlink()
    with (folder / "data/photo/b.png").open("wb") as file:
        file.truncate(300 << 20)
    assert "b.png is over 256 MiB" in mvp("inspect", "data").stderr
