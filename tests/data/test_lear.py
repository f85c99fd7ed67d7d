"""LEAR binaries, loose and in archives."""

import io
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal


def test_parts_are_pooled_and_views_keep_the_papers_order(lear, read, tmp_path):
    written = lear(tmp_path / "deep" / "er")
    data = read(tmp_path)
    assert [v.name for v in data.views] == ["DenseHue", "DenseSift", "Gist", "Hsv", "Rgb", "Lab"]
    for view in data.views:
        assert_array_equal(view.values, written[view.name])
        assert view.values.dtype == (np.float32 if view.name == "Gist" else np.uint16)
    assert_array_equal(data.labels.values, written["annot"])
    assert data.labels.names == ("sky", "sun", "sea", "city")
    assert [view.name for view in read(tmp_path, views=["Lab", "Gist"]).views] == ["Lab", "Gist"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content[:-1], "truncated"),
        (lambda content: content[:-6], "3 rows in toy_test_DenseHue.hvecs, and 2 in"),
        (lambda content: content[:6] + b"\x09" + content[7:], "row 1 declares 9 values"),
        (lambda content: b"", "empty"),
    ],
)
def test_a_damaged_binary_is_named(change, cause, lear, refusal, tmp_path):
    lear(tmp_path)
    path = tmp_path / "toy_test_DenseSift.hvecs"
    path.write_bytes(change(path.read_bytes()))
    message = refusal(tmp_path)
    assert cause in message and path.name in message


def test_a_missing_part_is_named(lear, refusal, tmp_path):
    lear(tmp_path)
    (tmp_path / "toy_test_Gist.fvec").unlink()
    assert "toy_test_Gist.* is missing" in refusal(tmp_path)


def test_no_member_of_an_archive_lands_outside(lear, read, tmp_path, monkeypatch):
    lear(tmp_path / "files")
    (scratch := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    prefixes = ["../", "../../", f"{tmp_path}/", "link/"]
    with tarfile.open(tmp_path / "toy.tar.gz", "w:gz") as archive:
        for name in ("link", "toy_dictionary.txt"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "a")
            archive.addfile(link)
        for number, path in enumerate(sorted((tmp_path / "files").iterdir())):
            member = tarfile.TarInfo(prefixes[number % 4] + path.name)
            member.size = path.stat().st_size
            archive.addfile(member, io.BytesIO(path.read_bytes()))
    before = set(tmp_path.rglob("*"))
    assert read(tmp_path / "toy.tar.gz").fingerprint == read(tmp_path / "files").fingerprint
    assert set(tmp_path.rglob("*")) == before
