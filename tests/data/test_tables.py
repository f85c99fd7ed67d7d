"""Folders of tables, as programs and spreadsheets save them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

AUDIO = "id,tempo,pitch\ns1,1.5,2\ns2,3.25,4\ns10,-5,6\n"
LABELS = "id,mood\ns10,sad\ns1,calm\ns2,sad\n"


def test_tables_join_by_id(tables, read):
    words = "id,count\ns10,7\ns2,\ns4,9\ns1,8\n"
    data = read(tables(audio=AUDIO, words=words, labels=LABELS))
    assert data.ids.tolist() == ["s1", "s2", "s4", "s10"]
    assert data.present.tolist() == [[True, True], [True, False], [False, True], [True, True]]
    assert data.views[0].values.tolist() == [[1.5, 2], [3.25, 4], [-5, 6]]
    assert data.views[0].columns == ("tempo", "pitch")
    assert data.views[1].values.tolist() == [[8], [9], [7]]
    assert (data.labels.names, data.labels.classes.tolist()) == (("calm", "sad"), [0, 1, -1, 1])


SAME_TABLE = {
    "semicolons": AUDIO.replace(",", ";"),
    "decimal commas": AUDIO.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,tempo,pitch\ns1,"1,5",2\ns2,"3,25",4\ns10,-5,6\n',
    "tabs": AUDIO.replace(",", "\t"),
    "byte-order mark": "\ufeff" + AUDIO,
    "capital id": AUDIO.replace("id", "ID"),
    "windows lines": AUDIO.replace("\n", "\r\n"),
    "empty rows": "\n" + AUDIO.replace("s2", ",,\n\n  \ns2") + ",,\n",
    "title": "Songs, by tempo\n\n" + AUDIO,
    "padded title": "Songs,,\n,,\n" + AUDIO,
    "spaces": AUDIO.replace(",", " , "),
    "empty last column": AUDIO.replace("\n", ",\n"),
    "row counter": ",id,tempo,pitch\n0,s1,1.5,2\n1,s2,3.25,4\n2,s10,-5,6\n",
    "other row order": "tempo,pitch,id\n-5,6,s10\n1.5,2,s1\n3.25,4,s2",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_spreadsheet_forms_give_the_clean_result(form, tables, read):
    clean = read(tables(audio=AUDIO, labels=LABELS))
    saved = read(tables(**{"audio.CSV": SAME_TABLE[form], "Labels.csv": LABELS}))
    assert saved.fingerprint == clean.fingerprint


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_by_a_setting(encoding, tables, read, refusal):
    folder = tables(audio="id,café\n1,2\n".encode(encoding))
    assert "views.encoding" in refusal(folder)
    assert read(folder, encoding=encoding).views[0].columns == ("café",)


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (AUDIO + "s2,1,1\n", "duplicate ids: 's2'"),
        (AUDIO + ",1,1\n", "after id 's10' has values"),
        (AUDIO + "s11,1", "has 2 cells"),
        (AUDIO + "Total,1,1\n", "sums the others"),
        (AUDIO + "id,tempo,pitch\n", "holds 'tempo'"),
        (AUDIO.replace("3.25", "?"), "Column 'tempo', id 's2' holds '?'"),
        ("id;tempo\ns1;1,234\ns2;2,500\n", "views.decimal"),
        ("id,tempo\ns1,5%\ns2,7%\n", "not a plain number"),
        (AUDIO.replace("pitch", "tempo"), "same name: 'tempo'"),
        (AUDIO.replace("s1,", "S1,"), "'S1' in audio.csv and 's1' in labels.csv"),
        (AUDIO.replace("\ns", "\nsong"), "shares no id"),
        (AUDIO.partition("\n")[2], "views.header"),
        ("<!DOCTYPE html><html></html>", "web page"),
        ("", "empty"),
    ],
)
def test_a_faulty_table_is_refused_by_name(audio, cause, tables, refusal):
    message = refusal(tables(audio=audio, labels=LABELS))
    assert cause in message and "audio.csv" in message


def test_settings_resolve_what_was_refused(tables, read):
    folder = tables(audio="id;a;b;c\n1;1,234;?;1\n2;2,500;7;x\n3;-999;8;2\n")
    (view,) = read(folder, decimal=",", blank=["?", -999], text="c").views
    assert_array_equal(view.values, [[1.234, np.nan, 0], [2.5, 7, 2], [np.nan, 8, 1]])
    assert view.categories == {2: ("1", "2", "x")}


def test_blanks_and_text_are_kept_for_the_transforms(tables, read):
    (view,) = read(
        tables(people="id,age,city,ok\n1,30,Rome,TRUE\n2,NA, Oslo,\n3,40,,FALSE\n")
    ).views
    assert_array_equal(view.values, [[30, 1, 1], [np.nan, 0, np.nan], [40, np.nan, 0]])
    assert view.categories == {1: ("Oslo", "Rome")}


def test_the_one_shared_column_joins_and_ids_keep_their_spelling(tables, read):
    data = read(tables(a="song,x\n007,1\nNA,2\n", b="y,Song\n3,NA\n4,007\n"))
    assert data.ids.tolist() == ["007", "NA"]
    assert data.views[1].values.tolist() == [[4], [3]]


def test_rows_pair_by_position_only_on_request(tables, read, refusal):
    folder = tables(a="1.5,2\n3,4\n", b="5\n6\n")
    assert "views.id" in refusal(folder)
    data = read(folder, id="none", header="none")
    assert [view.values.tolist() for view in data.views] == [[[1.5, 2], [3, 4]], [[5], [6]]]


@pytest.mark.parametrize(
    "labels",
    [
        "id,tags\ns1,jazz;pop\ns2,pop\ns10,\n",
        'id,tags\ns1,"jazz, pop"\ns2,pop\n',
        "id,tags\ns1,pop|jazz\ns2,pop\n",
        "id,tags\ns1,\"['jazz', 'pop']\"\ns2,['pop']\n",
        "id,jazz,pop\ns1,1,1\ns2,0,1\ns10,,\n",
        "id,jazz,pop\ns1,1,1\ns2,-1,1\n",
        "id,jazz,pop\ns1,Yes,TRUE\ns2,no,1.0\n",
    ],
)
def test_the_forms_of_several_labels_agree(labels, tables, read):
    found = read(tables(audio=AUDIO, labels=labels), label_kind="multilabel").labels
    assert (found.kind, found.names) == ("multilabel", ("jazz", "pop"))
    assert found.values.tolist() == [[True, True], [False, True], [False, False]]
    assert found.labelled.tolist() == [True, True, False]


def test_lists_are_never_taken_for_classes(tables, read, refusal):
    def folder(*cells):
        rows = "".join(
            f'{id},"{cell}"\n' for id, cell in zip(["s1", "s2", "s10"], cells, strict=True)
        )
        return tables(audio=AUDIO, labels=f"id,tags\n{rows}")

    assert read(folder("a;b", "a;b", "c")).labels.names == ("a", "b", "c")
    assert read(folder("1,2", "2", "1")).labels.kind == "multilabel"
    assert "views.label_sep" in refusal(folder("a b", "a", "b"))
    assert read(folder("a b", "a", "b"), label_sep=" ").labels.names == ("a", "b")
    assert "views.label_kind=classes" in refusal(folder("Bach, J", "Liszt, F", "Liszt, F"))
    assert read(folder("hip hop", "hard rock", "soft rock")).labels.kind == "classes"


def test_numbered_classes_are_in_numeric_order(tables, read):
    labels = read(tables(audio=AUDIO, labels="id,y\ns1,100\ns2,-2\ns10,5.0\n")).labels
    assert (labels.names, labels.classes.tolist()) == (("-2", "5", "100"), [2, 0, 1])


def test_label_columns_can_be_named(tables, read, refusal):
    folder = tables(audio=AUDIO, labels="id,mood,note\ns1,sad,ok\ns2,calm,\n")
    assert "views.label_columns" in refusal(folder)
    assert read(folder, label_columns="mood").labels.names == ("calm", "sad")
    single = read(folder / "audio.csv", label_columns="pitch")
    assert (single.views[0].columns, single.labels.names) == (("tempo",), ("2", "4", "6"))


def test_parquet_reads_as_csv(tables, read):
    folder = tables(a="id,x,city\n0,1.5,Rome\n1,,Oslo\n2,3,\n", labels="id,t\n0,a;b\n1,b\n2,\n")
    other = tables()
    frame = pd.DataFrame({"x": [1.5, None, 3], "city": pd.Categorical(["Rome", "Oslo", None])})
    frame.rename_axis("id").to_parquet(other / "a.parquet")
    lists = pd.DataFrame({"id": [2, 1, 0], "t": [None, ["b"], ["a", "b"]]})
    lists.to_parquet(other / "labels.parquet")
    assert read(other).fingerprint == read(folder).fingerprint


def test_spellings_of_one_word_are_merged_aloud(tables, read, caplog):
    audio = "id,city,gene\ns1,Zu\u0308rich,Aa\ns2,Z\u00fcrich,AA\ns10,Z\u00dcRICH,aa\n"
    folder = tables(audio=audio, labels="id,mood\ns1,calm\ns2,Calm.\ns10,calm\n")
    data = read(folder)
    assert data.views[0].categories == {0: ("Zürich",), 1: ("AA", "Aa", "aa")}
    assert data.labels.names == ("calm",) and "reading 'Calm.' as 'calm'" in caplog.text
    assert read(folder, text="mood").labels.names == ("Calm.", "calm")
