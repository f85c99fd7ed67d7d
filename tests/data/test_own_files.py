"""Files as people bring them: each is read rightly, or refused with advice that works."""

import io
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mvplatform import Schema, UserError
from mvplatform.recipe.sources import open_source

RNG = np.random.default_rng(0)
IDS = pd.Index([f"P-{row:02}" for row in range(24)], name="id")
RNA = pd.DataFrame(RNG.normal(size=(24, 6)).round(2), IDS, [f"g{x}" for x in range(6)])
BLOOD = pd.DataFrame(RNG.normal(size=(24, 2)).round(2), IDS, ["iron", "zinc"])
LABELS = pd.DataFrame({"subtype": ["basal", "luminal"] * 12}, IDS)
PLAIN = {"rna": RNA.to_csv(), "blood": BLOOD.to_csv(), "labels": LABELS.to_csv()}


def with_labels(**columns):
    frame = pd.DataFrame({name: np.resize(x, 24) for name, x in columns.items()}, IDS)
    return PLAIN | {"labels": frame.to_csv()}


def savetxt(frame, **options):
    np.savetxt(text := io.StringIO(), frame, **options)
    return text.getvalue()


def r_table(frame, sep, **options):
    return frame.rename_axis(None).to_csv(sep=sep, index_label=False, **options)


def follow(path, *settings):
    """The data as read with settings that its refusal must have offered in just these words."""
    with pytest.raises(UserError) as caught:
        open_source(path).load()
    offered = re.findall(r"--set ('[^']*'|\S*[^\s.,;]|\S+)", str(caught.value))
    offered = [shlex.split(setting)[0] for setting in offered]
    for setting in settings:
        key, _, value = setting.partition("=")
        fits = (
            x == setting or (x.startswith(f"{key}=") and re.search("NAME|LINE", x)) for x in offered
        )
        assert any(fits) or f"--set {setting}" in str(caught.value), (value, str(caught.value))
    return open_source(path, settings).load()


WRITERS = {
    "pandas, nameless ids": lambda x: x.rename_axis(None).to_csv(),
    "pandas, a counter too": lambda x: x.reset_index().to_csv(),
    "pandas, saved twice": lambda x: x.rename_axis("Unnamed: 0").to_csv(),
    "write.csv": lambda x: x.rename_axis("").to_csv(quoting=2),
    "write.csv2": lambda x: x.rename_axis("").to_csv(sep=";", decimal=","),
    "write.table": lambda x: r_table(x, " ", quoting=2),
    "write.table, tabs": lambda x: r_table(x, "\t"),
    "trailing commas in the rows": lambda x: (
        x.to_csv().replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "trailing commas everywhere": lambda x: x.to_csv().replace("\n", ",,\n"),
    "aligned with spaces": lambda x: x.reset_index().to_string(index=False),
    "comments": lambda x: "# Made in 2020, by hand\n# Second note\n" + x.to_csv(sep="\t"),
    "a title of two cells": lambda x: "Exported,today\n\n" + x.rename_axis("patient").to_csv(),
    "a title of one word": lambda x: "Results\n" + x.rename_axis("patient").to_csv(),
    "another name in each": lambda x: x.rename_axis(f"key of {x.columns[0]}").to_csv(),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_usual_writers_need_no_setting(writer, tables, read):
    frames = {"rna": RNA, "blood": BLOOD, "labels": LABELS}
    folder = tables(**{name: WRITERS[writer](frame) for name, frame in frames.items()})
    assert read(folder).fingerprint == read(tables(**PLAIN)).fingerprint


def test_frames_with_no_names_at_all_join_by_their_index(tables, read):
    files = {"a": RNA.to_numpy(), "b": np.abs(BLOOD.to_numpy()) / 9, "labels": [0, 1] * 12}
    data = read(tables(**{name: pd.DataFrame(x).to_csv() for name, x in files.items()}))
    assert [view.features for view in data.views] == [6, 2]
    assert data.labels.classes.tolist() == files["labels"]


def test_a_cell_called_id_is_no_header(tables, read):
    for text in ("name,state,age\nAda,CA,3\nBo,ID,4\nCy,WA,5\n", "state,age\nCA,3\nID,4\nWA,5\n"):
        assert len(read(tables(people=text))) == 3


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"fmt": "%8.2f"}, {"header": "a b"}])
def test_bare_numbers_lose_no_row(options, tables, read):
    (view,) = read(tables(**{"blood.txt": savetxt(BLOOD, **options)})).views
    assert_array_equal(view.values, BLOOD)


@pytest.mark.parametrize("text", ["2001,2002,2003\n5,3,9\n", "M,0.4,0.3\nF,0.5,0.1\nM,0.2,0.2\n"])
def test_a_first_row_that_may_be_either_is_refused(text, tables):
    folder, lines = tables(a=text), text.count("\n")
    assert len(follow(folder, "views.header=none")) == lines
    assert len(follow(folder, "views.header=1")) == lines - 1


@pytest.mark.parametrize("cell", ["{} {}", "[{}, {}]", "[{} {}]", "{};{}"])
def test_a_vector_in_a_cell_is_numbers(cell, tables, read):
    cells = pd.DataFrame({"e": [cell.format(*row) for row in BLOOD.to_numpy()]}, IDS)
    data = read(folder := tables(image=cells.to_csv()))
    assert_array_equal(data.views[0].values, BLOOD)
    assert read(folder, like=data).fingerprint == data.fingerprint


@pytest.mark.parametrize(
    "spell", [lambda x: x.replace("-", "."), lambda x: x.replace("-", "_"), str.lower]
)
def test_one_id_in_two_spellings_is_refused(spell, tables, refusal):
    folder = tables(**PLAIN | {"rna": RNA.rename(index=spell).to_csv()})
    assert "'P-00' in blood.csv" in refusal(folder) and repr(spell("P-00")) in refusal(folder)
    data = follow(folder, "views.id=none")
    assert (len(data), [view.features for view in data.views]) == (24, [2, 6])


def test_ids_that_r_rewrote_in_a_header_are_refused(tables, refusal):
    rna = RNA.set_axis([f"X{row}" for row in range(24)]).T.to_csv()
    labels = LABELS.reset_index(drop=True).rename_axis("id").to_csv()
    assert "'X0' in rna.csv and '0' in labels.csv" in refusal(tables(rna=rna, labels=labels))


def test_tables_that_fall_into_two_sets_are_refused(tables):
    other = {name: x.replace("P-", "Q").replace(",g", ",h") for name, x in PLAIN.items()}
    folder = tables(a=PLAIN["rna"], labels=PLAIN["labels"], b=other["rna"], c=other["blood"])
    assert len(follow(folder, "views.views=[a]")) == 24


def test_each_table_may_have_its_own_name_for_the_id(tables, read):
    numbered = [x.reset_index(drop=True) for x in (RNA, LABELS)]
    rna, labels = (x.rename_axis(name).to_csv() for x, name in zip(numbered, "ab", strict=True))
    assert len(follow(tables(rna=rna, labels=labels), "views.id=[a,b]")) == 24


@pytest.mark.parametrize("name", ["sample_id", "PassengerId", "Sample", "", "X", "MRN"])
def test_the_ids_of_one_table_are_no_feature(name, tables, read):
    first = 1 if name == "X" else 1001
    frame = RNA.assign(label=LABELS.subtype).set_axis(pd.RangeIndex(first, first + 24, name=name))
    data = read(folder := tables(a=frame.to_csv()))
    assert (data.views[0].columns, data.ids[0]) == (tuple(RNA), first)
    assert data.labels.names == ("basal", "luminal")
    new = read(tables(a=frame[5:6].to_csv()), like=data)
    assert new.ids.tolist() == [first + 5]
    assert read(folder, like=data).ids.tolist() == data.ids.tolist()


def test_ids_with_one_duplicate_are_no_feature(tables, refusal):
    frame = RNA.set_axis(pd.Index([7, *range(7, 30)], name="sample_id"))
    assert "duplicate ids: '7'" in refusal(tables(a=frame.to_csv()))


def test_a_gap_or_a_fault_in_the_first_row_does_not_make_it_the_header(tables, read, refusal):
    rest = "1.5,0.2,0.3,\n2.5,0.1,0.7,\n"
    assert read(tables(a=f",0.9,0.4,\n{rest}")).views[0].values.shape == (3, 3)
    assert "views.header" in refusal(tables(a=f"#DIV/0!,0.9,0.4,\n{rest}"))


def test_a_counter_in_bare_numbers_is_no_feature(tables, read):
    rows = np.column_stack([np.arange(24), BLOOD])
    data = read(tables(a=savetxt(rows, fmt="%g")))
    assert_array_equal(data.views[0].values, BLOOD)
    assert read(tables(a=savetxt(rows[7:9], fmt="%g")), like=data).ids.tolist() == [7, 8]


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"rna": RNA.join(LABELS).to_csv()}, "'subtype' of rna.csv"),
        ({"rna": RNA.assign(Subtype=[0, 1] * 12).to_csv()}, "'Subtype' of rna.csv"),
        ({"labels - Copy": PLAIN["labels"]}, "labels - Copy.csv"),
        ({"backup": PLAIN["labels"]}, "'subtype' of backup.csv"),
        ({"scores": pd.DataFrame({"basal": 0.9, "luminal": 0.1}, IDS).to_csv()}, "scores.csv"),
        ({"rna": RNA.assign(tube_id=range(50, 74)).to_csv()}, "'tube_id' of rna.csv"),
        ({"notes.txt": "Drawn in May.\nAsk Ada, or Bo.\nNo more.\n"}, "notes.txt"),
        ({"plan.pdf": "%PDF"}, "plan.pdf"),
    ],
)
def test_what_is_no_feature_is_left_out_by_name(files, named, tables, read, caplog):
    data = read(tables(**PLAIN | files))
    assert data.fingerprint == read(tables(**PLAIN)).fingerprint
    assert f"Left out: {named}" in caplog.text


def test_a_label_column_may_be_spread_over_the_views(tables, read, refusal):
    labels = LABELS.set_axis(["label"], axis=1)
    rna, blood = RNA.join(labels)[:20], BLOOD.join(labels)[10:]
    data = read(tables(rna=rna.to_csv(), blood=blood.to_csv()))
    assert data.labels.classes.tolist() == [0, 1] * 12
    assert [view.features for view in data.views] == [2, 6]
    differing = tables(rna=rna.to_csv(), blood=blood.assign(label="basal").to_csv())
    assert "'P-11' is 'luminal', but 'basal'" in refusal(differing)


@pytest.mark.parametrize(
    ("labels", "column"),
    [
        ({"y": list("abc")}, [7, 3, 5] * 8),
        ({"y": list("abc")}, ["p", "q", "r", "s", "t", "u"] * 4),
        ({"y": ["a"] * 12 + ["b"] * 12}, np.arange(24) * 7 + 1000),
        ({"y": list("abc")}, [1, 0, 0] * 8),
        ({"y": [1, 0], "z": [1, 1, 0]}, [1, 0] * 12),
        ({"y": RNA.g0.to_numpy() + np.arange(24) * 9}, -np.exp(np.arange(24) / 9)),
    ],
)
def test_a_column_that_gives_the_labels_is_named(labels, column, tables, mvp):
    folder = tables(**with_labels(**labels) | {"blood": BLOOD.assign(ward=column).to_csv()})
    result = mvp("inspect", folder, "--json")
    assert json.loads(result.stdout)["decisions"]["leaks"] == [["blood", "ward"]]
    advice = re.search(r"--set '(.*)'", result.stderr)[1]
    assert not mvp("inspect", folder, "--set", advice).stderr


def test_wide_noise_is_no_leak(npz, read):
    rng = np.random.default_rng(0)
    views = {"a": rng.normal(size=(12, 5000)), "b": rng.integers(2, size=(12, 5000))}
    for labels in (np.arange(12) % 2, rng.integers(2, size=(12, 3)), rng.normal(size=12)):
        assert not read(npz(**views, labels=labels)).decisions.leaks


@pytest.mark.parametrize("name", ["y_true", "y", "target", "labels_onehot"])
@pytest.mark.parametrize("form", ["npz", "mat"])
def test_a_second_array_of_labels_is_no_view(form, name, toy, read, request):
    copy = np.eye(3)[toy.classes - 1] if name == "labels_onehot" else toy.classes
    data = read(path := request.getfixturevalue(form)(a=toy.a, labels=toy.classes, **{name: copy}))
    assert [view.name for view in data.views] == ["a"] and name in data.decisions.left_out
    assert len(read(path, like=data).views) == 1


def test_samples_in_columns_are_known_by_the_ids_of_the_labels(tables, read, caplog):
    plain = read(tables(**PLAIN))
    folder = tables(**PLAIN | {"rna": RNA.T.to_csv()})
    assert read(folder).fingerprint == plain.fingerprint
    assert "rna.csv is read with its samples in columns" in caplog.text
    assert read(folder, samples="columns").fingerprint == plain.fingerprint
    clinic = tables(rna=RNA.T.to_csv(), blood=BLOOD.join(LABELS).to_csv())
    assert read(clinic, label_columns="subtype").fingerprint == plain.fingerprint
    for rna in (RNA[3:4], RNA[3:4].T):
        new = read(tables(rna=rna.to_csv()), like=plain)
        assert new.ids.tolist() == ["P-03"]
        assert_array_equal(new.views[1].values, RNA[3:4])


def test_samples_in_columns_without_labels_need_the_setting(tables, read):
    rna, cna = RNA.T.rename_axis("gene"), -RNA.T.rename_axis("gene")
    data = follow(tables(rna=rna.to_csv(), cna=cna.to_csv()), "views.samples=columns")
    assert data.ids.tolist() == list(IDS)
    assert_array_equal(data.views[1].values, RNA)
    annotated = tables(rna=rna.assign(symbol=list("abcdef")).to_csv())
    with pytest.raises(UserError, match=r"views.drop=\[\"symbol\"\]"):
        read(annotated, samples="columns")
    assert read(annotated, samples="columns", drop=["symbol", "g0"]).views[0].features == 5


@pytest.mark.parametrize("name", ["id", "sample"])
@pytest.mark.parametrize("counter", [False, True])
def test_a_long_table_is_refused(name, counter, tables, refusal):
    long = RNA.rename_axis(name).reset_index().melt(name, var_name="feature").assign(view="rna")
    folder = tables(long=long.to_csv(index=counter))
    assert "long.csv: It is a long table" in refusal(folder)
    assert len(follow(folder, "views.id=none")) == len(long)


def test_times_dates_and_prose_keep_their_spelling(tables, read):
    columns = {
        "time": ["06:00", "18:30"],
        "date": ["2020-01-31", "01.02.2020"],
        "said": ['Fine, "really";\nthanks', "No"],
    }
    frame = pd.DataFrame({name: x * 12 for name, x in columns.items()}, IDS)
    data = read(folder := tables(visits=frame.to_csv()))
    for view in (data.views[0], read(folder, like=data).views[0]):
        assert [view.cells(at)[:2].tolist() for at in range(3)] == list(columns.values())


@pytest.mark.parametrize(
    ("cells", "kind", "names"),
    [
        (["a", "b", "NA", "NULL", "N/A"], "classes", ("a", "b")),
        (["1", "01", "001"], "classes", ("001", "01", "1")),
        (["1.1", "1.2", "1.10", "2.1"], "classes", ("1.1", "1.10", "1.2", "2.1")),
        (["1,2", "2,3", "1", "1,3"], "multilabel", ("1", "2", "3")),
        (["['Drama' 'Road Movie']", "['Drama']"], "multilabel", ("Drama", "Road Movie")),
        (["['a, b', 'c']", '["d\'s, e"]', "[]"], "multilabel", ("a, b", "c", "d's, e")),
        (["1.5", "2.25", "4"], "numbers", ("y",)),
        (["x", ""], "classes", ("0", "1")),
        (["x", "y", ""], "classes", ("x", "y")),
        (["[0, 1, 0]", "[1, 1, 0]", ""], "multilabel", ("0", "1", "2")),
    ],
)
def test_labels_are_read_as_written(cells, kind, names, tables, read):
    labels = read(tables(**with_labels(y=cells))).labels
    assert (labels.kind, labels.names) == (kind, names)


def test_whole_prices_are_not_classes(tables, npz):
    prices = np.arange(24) ** 2 * 1000
    for path in (tables(**with_labels(price=prices)), npz(a=RNA.to_numpy(), labels=prices)):
        assert_array_equal(follow(path, "views.label_kind=numbers").labels.values[:, 0], prices)
        assert len(follow(path, "views.label_kind=classes").labels.names) == 24


def test_a_point_that_may_mark_thousands_is_refused(tables):
    folder = tables(a="id;rent\n1;4.327\n2;684\n")
    assert follow(folder, "views.decimal=,").views[0].values.tolist() == [[4327], [684]]
    assert follow(folder, "views.decimal=.").views[0].values.tolist() == [[4.327], [684]]


@pytest.mark.parametrize("tick", ["1", "x", "yes"])
def test_ticks_mean_present_or_absent(tick, tables, read):
    labels = read(tables(**with_labels(a=[tick, ""], b=["", "", tick]))).labels
    assert labels.known.all() and labels.values.sum(0).tolist() == [12, 8]


def test_groups_are_no_feature_and_no_label(tables, toy, npz, mat, read, caplog):
    folder = tables(**with_labels(y=["a", "b"], patient=np.arange(24) // 4))
    read(folder, label_columns="y")
    assert "--set 'views.groups=patient'" in caplog.text
    data = read(folder, groups="patient")
    assert data.labels.names == ("a", "b") and data.groups.tolist() == sorted(list(range(6)) * 4)
    mice = np.arange(40) // 5
    for path in (npz(a=toy.a, mouse=mice, labels=toy.classes), mat(X=toy.a, mouse=mice)):
        data = read(path, groups="mouse")
        assert len(data.views) == 1 and data.groups.tolist() == mice.tolist()
        assert len(read(path, like=data, groups="mouse")) == 40


def test_repeated_ids_can_become_groups(tables):
    visits = RNA.set_axis(IDS[:6].repeat(4)).to_csv()
    data = follow(tables(visits=visits), "views.id=none", "views.groups=id")
    assert (len(data), len(set(data.groups)), data.views[0].features) == (24, 6, 6)


def test_a_table_of_metadata_gives_labels_and_groups(tables, read):
    about = LABELS.assign(mouse=np.arange(24) // 8, note="?").to_csv()
    folder = tables(rna=PLAIN["rna"], about=about)
    data = read(folder, views="rna", label_columns="subtype", groups="mouse")
    assert (len(data.views), len(set(data.groups)), len(data.labels.names)) == (1, 3, 2)


def test_one_table_is_divided_into_views(tables, read):
    frame = BLOOD.join([RNA, LABELS]).assign(remark="none")
    settings = {"views": {"blood": ["iron", "zinc"], "rna": "g*"}, "label_columns": "subtype"}
    data = read(tables(all=frame.to_csv()) / "all.csv", **settings)
    assert data.fingerprint == read(tables(**PLAIN)).fingerprint
    new = read(tables(today=RNA[:1].to_csv()) / "today.csv", like=data, **settings)
    assert new.present.tolist() == [[False, True]]


def test_a_mapping_gives_other_tables_and_arrays_the_models_names(tables, toy, npz, read, refusal):
    parts = {"1_tr": RNA[:18], "1_te": RNA[18:], "2_tr": BLOOD[:18], "2_te": BLOOD[18:]}
    folder = tables(**{name: savetxt(x, delimiter=",") for name, x in parts.items()})
    data = read(folder, views=["1_tr", "2_tr"], id="none")
    message = refusal(folder, like=data, views=["1_te", "2_te"], id="none")
    assert "--set 'views.views={1_tr: 1_te, 2_tr: 2_te}'" in message
    new = read(folder, like=data, views={"1_tr": "1_te", "2_tr": "2_te"}, id="none")
    assert_array_equal(new.views[1].values, BLOOD[18:])
    named = read(npz(p=toy.a, q=toy.b), views={"hue": "q"})
    assert [(view.name, view.features) for view in named.views] == [("hue", 7)]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"drop": "h*"}, "views.drop: no table has a column 'h*'"),
        ({"text": "irn"}, "Did you mean 'iron'?"),
        ({"groups": "ward"}, "views.groups: no table"),
        ({"id": ["a", "b"]}, "no column 'a' or 'b'"),
        ({"label_columns": "kind"}, "views.label_columns: no table"),
        ({"labels": "subtype"}, "views.label_columns"),
        ({"views": ["rna", "labels"]}, "labels.csv holds the labels"),
        ({"zero": "unknown"}, "views.zero applies"),
        ({"label_kind": "numbers"}, "not a number"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(setting, cause, tables, refusal):
    assert cause in refusal(tables(**PLAIN), **setting)


def test_settings_of_labels_need_labels(tables, toy, npz, refusal):
    assert "no labels were found" in refusal(tables(rna=PLAIN["rna"]), label_kind="classes")
    assert "views.zero applies" in refusal(npz(a=toy.a, labels=toy.classes), zero="unknown")


def test_inspect_says_what_it_decided(tables, mvp):
    folder = tables(**PLAIN | {"rna": RNA[:20].T.to_csv(), "plan.pdf": "%PDF"})
    lines = [" ".join(line.split()) for line in mvp("inspect", folder).stdout.splitlines()]
    assert {
        "rna.csv 20 columns the header",
        "blood.csv 24 rows 'id'",
        "blood.csv and rna.csv 20",
        "Labels: 'subtype' of labels.csv.",
        "Left out: plan.pdf (not a table).",
    } <= set(lines)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.assign(X=range(1, 25))[["X", *x]].to_csv(),
        lambda x: x.reset_index(names="Unnamed: 0").reset_index(names="Unnamed: 0.1").to_csv(),
        lambda x: x.assign(n=range(24)).to_csv(index=False),
        lambda x: x.set_axis(pd.Index(np.arange(24) ** 2 + 900, name="SEQN")).to_csv(),
    ],
)
def test_counters_are_no_features_wherever_they_stand(write, tables, read):
    data = read(folder := tables(a=write(RNA.reset_index(drop=True))))
    assert data.views[0].columns == tuple(RNA)
    assert_array_equal(read(folder, like=data).views[0].values, RNA)


def test_a_rising_first_column_is_kept_by_naming_it(tables, read, caplog):
    folder = tables(a=BLOOD.set_axis(pd.Index(range(10, 250, 10), name="dose")).to_csv())
    assert read(folder, views={"a": ["dose", "iron"]}).views[0].columns == ("dose", "iron")
    assert read(folder, label_columns="d*", label_kind="numbers").ids[0] == 0
    assert read(folder).ids[0] == 10 and "If it is a feature, --set views.id=none" in caplog.text
    assert read(folder, id="none").views[0].features == 3


@pytest.mark.parametrize("names", [("specimen", "geo"), ("mrn", "mrn")])
def test_ids_outrank_the_row_numbers_before_them(names, tables, read):
    ids = IDS if names[0] != names[1] else np.arange(24) * 3 + 50
    rna = RNA.set_axis(ids).reset_index(names=names[0]).assign(site=1).to_csv()
    labels = LABELS.set_axis(ids)[::-1].reset_index(names=names[1]).assign(site=1).to_csv()
    data = read(tables(rna=rna, labels=labels), label_columns="subtype")
    assert (data.ids.tolist(), data.labels.classes.tolist()) == (list(ids), [0, 1] * 12)
    lone = read(folder := tables(rna=rna))
    assert lone.ids.tolist() == read(folder, like=lone).ids.tolist() == list(ids)
    turned = tables(rna=RNA.set_axis(ids).T.to_csv(), labels=labels)
    assert read(turned, label_columns="subtype").labels.classes.tolist() == [0, 1] * 12


def test_rows_numbered_from_0_and_from_1_are_not_joined(tables):
    rna, labels = RNA.set_axis(range(24)).to_csv(), LABELS.set_axis(range(1, 25)).to_csv()
    data = follow(tables(rna=rna, labels=labels), "views.id=none")
    assert data.labels.classes.tolist() == [0, 1] * 12


def test_labels_without_a_header_lose_no_sample(tables, read):
    data = read(tables(**PLAIN | {"labels": LABELS.to_csv(header=False)}))
    assert data.fingerprint == read(tables(**PLAIN)).fingerprint


@pytest.mark.parametrize("ids", [IDS, pd.Index(np.arange(24) * 7 % 25), pd.RangeIndex(5, 29)])
def test_the_named_index_of_a_parquet_file_is_its_id(ids, tmp_path, read):
    (frame := RNA.set_axis(ids.rename("specimen"))).to_parquet(path := tmp_path / "rna.parquet")
    data = read(path)
    assert (set(data.ids), data.views[0].columns) == (set(ids), tuple(RNA))
    frame.T.rename_axis("gene").rename(columns=str).to_parquet(path)
    assert read(path, samples="columns").fingerprint == data.fingerprint


def test_totals_and_annotations_of_a_transposed_table_are_left_out(tables, read, caplog):
    rna = RNA.assign(Total=RNA.sum(axis=1)).T.assign(Entrez_Gene_Id=range(7), Length=900)
    data = read(folder := tables(**PLAIN | {"rna": rna.to_csv()}))
    assert data.fingerprint == read(tables(**PLAIN)).fingerprint
    assert "'Total' of rna.csv" in caplog.text and "'Entrez_Gene_Id', 'Length'" in caplog.text
    assert read(folder, like=data).fingerprint == data.without_labels().fingerprint


def test_a_training_and_a_test_part_are_not_two_views(tables):
    parts = {"train": RNA[:12], "test": RNA[12:]}
    folder = tables(**{name: x.reset_index(drop=True).to_csv() for name, x in parts.items()})
    assert_array_equal(follow(folder, "views.views=[train]").views[0].values, RNA[:12])


def test_a_long_table_of_numbers_alone_is_refused(tables, refusal):
    long = pd.DataFrame(RNA.to_numpy()).stack().rename_axis(["sample", "feature"]).rename("value")
    assert "It is a long table" in refusal(tables(a=long.to_csv()))


def test_visits_with_groups_are_no_long_table(tables, read):
    visits = {"patient": np.repeat(list("abcdef"), 4), "visit": [1, 2, 3, 4] * 6, "crp": RNA.g0}
    assert len(read(tables(a=pd.DataFrame(visits).to_csv(index=False)), groups="patient")) == 24


def test_falling_wavenumbers_are_not_taken_for_a_sample(tables):
    folder = tables(a=RNA.set_axis(range(4000, 3988, -2), axis=1).to_csv(index=False))
    assert len(follow(folder, "views.header=1")) == 24


@pytest.mark.parametrize("settings", [{}, {"header": "none"}])
def test_comments_above_bare_numbers_are_skipped(settings, tables, read):
    folder = tables(**{"a.txt": savetxt(RNA, header="made by Ada on Monday\nrun 3")})
    assert_array_equal(read(folder, **settings).views[0].values, RNA)


@pytest.mark.parametrize(
    "cell",
    ["c({}, {})", "[np.float64({}), np.float64({})]", "tensor([{}, {}], dtype=torch.float64)"],
)
def test_vectors_as_r_numpy_and_torch_print_them(cell, tables, read):
    test_a_vector_in_a_cell_is_numbers(cell, tables, read)


def test_a_vector_that_numpy_cut_short_is_refused(tables):
    folder = tables(a=BLOOD.assign(e=list(np.full((24, 1001), 0.5))).to_csv())
    assert follow(folder, 'views.drop=["e"]').views[0].columns == tuple(BLOOD)


@pytest.mark.parametrize(
    "cells",
    [
        ['c("a", "b c")', "a", "character(0)"],
        ["{'a', 'b c'}", "{'a'}", "set()"],
        ["[np.str_('a'), np.str_('b c')]", "[np.str_('a')]", "[]"],
    ],
)
def test_lists_of_labels_as_r_and_python_print_them(cells, tables, read):
    labels = read(tables(**with_labels(y=cells))).labels
    assert (labels.names, labels.values[:3].tolist()) == (("a", "b c"), [[1, 1], [1, 0], [0, 0]])


def test_numbers_between_spaces_are_not_taken_for_classes(tables):
    folder = tables(**with_labels(y=["1 2", "3", "2 3"]))
    assert follow(folder, 'views.label_sep=" "').labels.names == ("1", "2", "3")


def test_a_column_label_outranks_the_others_in_its_table(tables, read, caplog):
    labels = read(tables(**with_labels(label=[0, 1], is_train=[1, 1, 0]))).labels
    assert (labels.kind, labels.classes.tolist()) == ("classes", [0, 1] * 12)
    assert "Left out: 'is_train' of labels.csv" in caplog.text


@pytest.mark.parametrize("name", ["y", "y_true", "labelsOld"])
def test_a_table_that_is_named_like_labels_is_no_view(name, tables, read):
    copy = {name: LABELS.set_axis(["z"], axis=1).to_csv()}
    assert len(read(tables(**PLAIN | copy)).views) == 2
    assert follow(tables(x=PLAIN["rna"], **copy), f"views.labels={name}").labels.kind == "classes"
    assert len(read(tables(x=PLAIN["rna"], y=PLAIN["blood"])).views) == 2


def test_blanks_and_counters_in_arrays_are_no_classes_and_no_views(npz, read):
    names = np.array(["a", "b", np.nan, "NA"] * 6)
    data = read(npz(x=RNA.to_numpy(), idx=np.arange(24), labels=names))
    assert (len(data.views), data.labels.names) == (1, ("a", "b"))


@pytest.mark.parametrize(
    ("name", "cells", "names"),
    [
        ("stage", ["Stage 1", "Stage 2"], ("Stage 1", "Stage 2")),
        ("cell type", ["B cell", "T cell"], ("B cell", "T cell")),
        ("tags", ["a;b", "a;c"], ("a", "b", "c")),
    ],
)
def test_a_lone_column_of_labels_is_not_split(name, cells, names, tables, read):
    folder = tables(rna=RNA.to_csv(index=False), labels="\n".join([name, *cells * 12]))
    assert read(folder, id="none").labels.names == names


def test_the_first_sample_of_bare_numbers_may_lack_the_view(tables, read):
    gap = RNA.iloc[1:].reindex(IDS)
    for text, settings in [
        (savetxt(gap), {}),
        (gap.to_csv(header=False, index=False), {"header": "none"}),
    ]:
        data = read(tables(a=text, b=savetxt(BLOOD)), id="none", **settings)
        assert data.present[:, 0].tolist() == [False] + [True] * 23


def test_a_first_sample_that_starts_with_0_is_not_taken_for_the_header(tables):
    assert len(follow(tables(a="0,dull\n1,fine\n0,slow\n"), "views.header=none")) == 3


def test_rows_do_not_pair_by_position_against_their_ids(tables, refusal):
    folder = tables(**PLAIN | {"labels": LABELS[::-1].to_csv()})
    assert "in different orders" in refusal(folder, id="none")


def test_the_only_feature_is_no_id(tables, read):
    reviews = pd.DataFrame({"text": [f"good film {x}" for x in range(24)], "label": [0, 1] * 12})
    assert read(tables(a=reviews.to_csv())).views[0].columns == ("text",)


def test_frames_that_were_stacked_keep_their_rows(tables, read):
    halves = [RNA[:12].reset_index(drop=True), RNA[12:].reset_index(drop=True)]
    assert_array_equal(read(tables(a=pd.concat(halves).to_csv())).views[0].values, RNA)
    named = tables(a=pd.concat([RNA, RNA]).rename_axis(None).to_csv())
    assert len(follow(named, 'views.drop=[""]')) == 48


def test_a_test_part_is_not_scored_against_the_training_labels(tables):
    parts = {"x_tr": RNA[:12], "x_te": RNA[12:], "labels_tr": [0, 1] * 6, "labels_te": [1, 0] * 6}
    folder = tables(**{name: savetxt(x) for name, x in parts.items()})
    settings = ["views.id=none", "views.views={x: x_tr}", "views.labels=labels_tr"]
    source = open_source(folder, settings)
    schema = Schema.of(source.load()).model_copy(update={"with_labels": True})
    model = {"use": "file", "settings": source.remembered(), "suffix": ""}
    assert open_source(folder, ["views.views={x: x_te}"], model).load_like(schema).labels is None
    new = open_source(folder, ["views.views={x: x_te}", "views.labels=labels_te"], model)
    assert new.load_like(schema).labels.classes.tolist() == parts["labels_te"]


def test_one_tables_header_line_never_cuts_samples_off_another(tables):
    folder = tables(rna="assay" + ",rna" * 6 + "\n" + RNA.to_csv(), labels=PLAIN["labels"])
    advice = "views.tables={rna: {header: 2}}"
    with pytest.raises(UserError, match=f"holds the sample 'P-00'.*{re.escape(advice)}"):
        open_source(folder, ["views.header=2"]).load()
    data = open_source(folder, [advice]).load()
    assert data.labels.labelled.sum() == 24 and list(data.views[0].columns) == list(RNA)
    with pytest.raises(UserError, match="no table 'dna'"):
        open_source(folder, ["views.tables.dna.header=2"]).load()


def test_one_table_may_have_another_encoding(tables):
    folder = tables(**PLAIN)
    (folder / "blood.csv").write_text(PLAIN["blood"], "utf-16")
    data = follow(folder, "views.tables={blood.csv: {encoding: utf-16}}")
    assert np.allclose(data.views[0].values, BLOOD) and data.labels.labelled.all()


def test_one_table_may_be_utf_8_among_others(tables):
    folder = tables(**PLAIN)
    (folder / "blood.csv").write_text(PLAIN["blood"].replace("iron", "fér"), "utf-8")
    settings = ["views.encoding=cp1252", "views.tables.blood.encoding=utf-8"]
    assert list(open_source(folder, settings).load().views[0].columns) == ["fér", "zinc"]
