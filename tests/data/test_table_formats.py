"""Compressed tables, workbooks, ARFF, Parquet and large files, and the readers' contract."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlwt
from numpy.testing import assert_array_equal

from mvplatform.builtin.readers import Lear, Matlab, Npz, Tables
from mvplatform.builtin.readers.tables import csv, packed
from mvplatform.data.schema import recode
from mvplatform.testing import check_component

SONGS = pd.DataFrame(
    {"tempo": [1.5, None, 3, 4], "key": ["C", "D", None, "C"], "live": [True, False, True, True]},
    pd.Index(["s1", "s2", "s3", "s4"], name="id"),
)
MOODS = pd.DataFrame({"mood": ["sad", "calm", "sad", None]}, SONGS.index)
ARFF = """% Four songs
@relation songs
@attribute tempo numeric
@attribute 'the key' {C,D}
@attribute calm {0,1}
@attribute sad {0,1}
@data
"""
MULAN = (
    '<labels xmlns="http://mulan.sourceforge.net/labels"><label name="calm"/><label name="sad"/>'
)


@pytest.fixture
def plain(tables, read):
    return read(tables(songs=SONGS.to_csv(), labels=MOODS.to_csv()))


@pytest.mark.parametrize(
    "suffix", [".txt", ".csv.gz", ".tsv.bz2", ".txt.xz", ".csv.zip", ".xlsx", ".parquet"]
)
def test_every_format_gives_the_same_data(suffix, plain, tmp_path, read):
    for name, frame in (("songs", SONGS), ("labels", MOODS)):
        write = {".xlsx": frame.to_excel, ".parquet": frame.to_parquet}.get(suffix, frame.to_csv)
        write(tmp_path / f"{name}{suffix}")
    assert read(tmp_path).fingerprint == plain.fingerprint
    new = read(tmp_path / f"songs{suffix}", like=plain)
    assert new.fingerprint == plain.without_labels().fingerprint


def test_each_sheet_is_a_table(plain, tmp_path, read, caplog):
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        pd.DataFrame({"About": ["Made in May", "By Ada"]}).to_excel(
            book, sheet_name="Info", index=False
        )
        SONGS.to_excel(book, sheet_name="songs", startrow=2, startcol=1)
        MOODS.to_excel(book, sheet_name="Labels")
        book.sheets["songs"]["B1"] = "Songs of 2020"
    assert read(path).fingerprint == plain.fingerprint
    assert "Left out: study.xlsx, sheet Info" in caplog.text
    assert read(path, like=plain).fingerprint == plain.without_labels().fingerprint


@pytest.mark.parametrize("rows", ["1.5,D,1,0\n?,C,0,1\n", "{0 1.5,1 D,2 1}\n{0 ?,3 1}\n"])
def test_arff_takes_its_labels_from_mulans_list(rows, tables, read, refusal):
    folder = tables(**{"songs-train.arff": ARFF + rows, "songs.xml": MULAN + "</labels>"})
    for data in (read(folder), read(folder / "songs-train.arff")):
        assert data.views[0].columns == ("tempo", "the key")
        assert_array_equal(data.views[0].values, [[1.5, 1], [np.nan, 0]])
        assert (data.labels.names, data.labels.values.tolist()) == (
            ("calm", "sad"),
            [[1, 0], [0, 1]],
        )
    (folder / "songs.xml").write_text(MULAN + '<label name="loud"/></labels>')
    assert "songs.xml: It names labels that are no attributes: 'loud'" in refusal(folder)


def test_a_filtered_frame_and_a_column_of_lists_in_parquet(tmp_path, read):
    frame = pd.DataFrame({"e": [[1.0, 2], [3, 4], [5, 6], [7, 8]], "n": [[1, 2]] * 4})
    frame.iloc[[0, 1, 3]].to_parquet(tmp_path / "a.parquet")
    data = read(tmp_path)
    assert data.ids.tolist() == [0, 1, 3]
    gaps = pd.DataFrame({"e": [[1.0, None], None], "half": np.float16([0.5, 2]), "a.b": [7, 8]})
    gaps.to_parquet(other := tmp_path / "b.pq")
    assert_array_equal(read(other).views[0].values, [[1, np.nan, 0.5, 7], [np.nan, np.nan, 2, 8]])
    assert data.views[0].values.tolist() == [[1, 2, 1, 2], [3, 4, 1, 2], [7, 8, 1, 2]]


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "decimal": ","}, {"sep": " ", "na_rep": "NA"}]
)
def test_large_files_are_read_as_small_ones(turned, options, tables, read, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 8)).round(3), [f"{x:03}" for x in range(60)])
    frame = frame.add_prefix("g").mask(rng.random(frame.shape) < 0.1)
    if not turned:  # What the first lines do not show.
        frame.insert(3, "late", [None] * 50 + ["06:00"] * 10)
    text = (frame.T if turned else frame).rename_axis("id").to_csv(**options)
    folder = tables(a=f"A title\n\n{text}\n")
    small = read(folder, samples="columns" if turned else "rows")
    monkeypatch.setattr(csv, "_LARGE_BYTES", 500)
    assert read(folder, samples="columns" if turned else "rows").fingerprint == small.fingerprint
    monkeypatch.setattr(csv, "_WIDE", 5)
    assert read(folder, samples="columns" if turned else "rows").fingerprint == small.fingerprint
    assert small.ids[7] == "007"


def test_packed_files_are_measured_before_they_are_kept(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(packed, "GIB", 1000)
    rows = b"id,x\n" + b"1,2\n" * 500_000
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(rows))
    for name in ("b.csv.zip", "c.xlsx"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("b.csv", rows)
    for path in tmp_path.iterdir():
        assert "above the limit" in refusal(path)


@pytest.mark.parametrize("cell", ["XFD1000000", "CV1000000"])
def test_a_sheet_with_one_far_cell_is_refused(cell, tmp_path, refusal):
    with pd.ExcelWriter(path := tmp_path / "far.xlsx") as book:
        SONGS.to_excel(book, sheet_name="songs")
        book.sheets["songs"][cell] = 1
    assert "above the limit" in refusal(path)


def test_settings_for_text_are_refused_for_other_formats(tmp_path, refusal):
    SONGS.to_parquet(tmp_path / "songs.parquet")
    for setting in ({"sep": ";"}, {"header": 2}, {"encoding": "cp1252"}):
        assert "does not apply to 'songs.parquet'" in refusal(tmp_path, **setting)


def test_the_built_in_readers_meet_their_contract(toy, mat, npz, lear, tables, tmp_path):
    lear(tmp_path / "lear")
    folder = tables(songs=SONGS.to_csv(), labels=MOODS.to_csv())
    SONGS.to_excel(tmp_path / "songs.xlsx")
    SONGS.to_parquet(tmp_path / "songs.parquet")
    SONGS.to_csv(tmp_path / "songs.csv.gz")
    (tmp_path / "songs.arff").write_text(ARFF + "1.5,D,1,0\n")
    examples = [
        (Matlab, mat(X=[toy.a, toy.b], Y=toy.classes)),
        (Npz, npz(a=toy.a, labels=toy.labels)),
        (Lear, tmp_path / "lear"),
        *((Tables, path) for path in [folder, folder / "songs.csv", *tmp_path.glob("songs.*")]),
    ]
    for reader, path in examples:
        check_component(reader, host={"path": path})


def write_xls(path, **sheets):
    book = xlwt.Workbook()
    for name, cells in sheets.items():
        sheet = book.add_sheet(name)
        for (row, column), cell in cells.items():
            sheet.write(row, column, cell)
    book.save(str(path))
    return path


def test_an_xls_file_is_measured_and_read(plain, tmp_path, read, refusal):
    sheets = {}
    for name, frame in (("songs", SONGS), ("labels", MOODS)):
        rows = np.array(
            [["id", *frame], *frame.reset_index().astype(object).fillna("").to_numpy()], object
        )
        sheets[name] = dict(np.ndenumerate(rows))
    assert read(write_xls(tmp_path / "a.xls", **sheets)).fingerprint == plain.fingerprint
    far = {(0, 0): 1, (12_000, 255): 1}  # Each sheet alone is within the limit.
    assert "above the limit" in refusal(write_xls(tmp_path / "far.xls", a=far, b=far))


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path, read):
    visits = SONGS.assign(label=list("aabb"), patient=[7, 7, 8, 9]).reset_index()
    visits = visits.set_index(["label", "patient", "id"])
    visits.to_excel(path := tmp_path / "a.xlsx", startrow=2, startcol=1)
    data = read(path, groups="patient")
    assert (data.labels.classes.tolist(), data.groups.tolist()) == ([0, 0, 1, 1], [0, 0, 1, 2])


def test_in_a_folder_a_first_sheet_with_no_name_takes_its_files(plain, tmp_path, read):
    for name, frame in (("songs", SONGS), ("labels", MOODS)):
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as book:
            frame.to_excel(book)
            pd.Series([f"On {name}"], name=name).to_excel(book, sheet_name=name[0], index=False)
    assert read(tmp_path).fingerprint == plain.fingerprint


@pytest.mark.parametrize(
    ("relation", "labels"),
    [
        ("songs: -C 2 -split-number 1", ("a", "b")),
        ("songs: -C -2", ("c", "class")),
        ("songs-weka.filters.unsupervised.attribute.NominalToBinary -C 2", ("0", "1")),
    ],
)
def test_arff_takes_its_labels_from_mekas_option(relation, labels, tables, read):
    kinds = {"a": "{0,1}", "b": "{0,1}", "n": "INTEGER", "c": "{0,1}", "class": "{0,1}"}
    head = "".join(f"@ATTRIBUTE\t{name}\t{kind}\n" for name, kind in kinds.items())
    text = f"@relation '{relation}'\n{head}@data\n1,1,2.5,0,1\n0,1,3,1,0\n"
    data = read(tables(**{"songs.arff": text, "songs.xml": "<about/>"}))
    assert data.labels.names == labels and 2.5 in data.views[0].values


def test_a_time_is_the_same_in_a_workbook_and_in_text(tables, tmp_path, read):
    data = read(tables(a="id,at\n1,06:00\n2,18:30\n"))
    pd.DataFrame({"id": [3, 4], "at": ["18:30:00", "6:00"]}).to_excel(path := tmp_path / "a.xlsx")
    new = recode(read(path, like=data).views[0], data.views[0].categories)
    assert new.values.tolist() == [[1], [0]]
