"""New rows, in any format or in memory, brought into the form that a model knows."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mvplatform import UserError
from mvplatform.data.arrays import from_arrays
from mvplatform.data.schema import Schema, match, recode

PEOPLE = "song,age,code\n1,30,07\n2,40,A\n3,50,B\n4,60,C\n"


@pytest.fixture
def people(tables, read):
    return read(tables(people=PEOPLE, size="song,h\n1,2\n", labels="song,y\n1,a\n2,b\n"))


def test_a_schema_survives_json(people):
    schema = Schema.of(people)
    assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema
    with pytest.raises(UserError, match="damaged"):
        Schema.from_json({"views": [{"name": "a", "features": 1, "columns": ["x", "y"]}]})


@pytest.mark.parametrize(("code", "number"), [("07", 0), ("B", 2), ("new", np.nan), ("", np.nan)])
def test_one_row_of_one_table_is_matched_by_name(code, number, people, tables, read):
    new = read(tables(People=f"Code,song,age\n{code},9,35\n"), like=people)
    assert new.ids.tolist() == [9] and new.present.tolist() == [[True, False]]
    assert_array_equal(recode(new.views[0], people.views[0].categories).values, [[35, number]])
    assert Schema.of(new).views == Schema.of(people).views


def test_text_that_arrives_as_numbers_is_still_text(people):
    new = from_arrays({"people": pd.DataFrame({"age": [1, 2], "code": [7, 1]})})
    view = match(new, Schema.of(people)).views[0]
    assert_array_equal(recode(view, people.views[0].categories).values, [[1, 0], [2, np.nan]])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"people": "song,age,kode\n9,1,A\n"}, "'code'"),
        ({"people": "song,age,code\n9,old,A\n"}, "column 'age' holds text"),
        ({"peple": PEOPLE}, "Did you mean 'people'?"),
    ],
)
def test_what_differs_from_the_model_is_named(files, cause, people, tables, refusal):
    assert cause in refusal(tables(**files), like=people)


@pytest.mark.parametrize("count", [1, 5, 7, 9])
@pytest.mark.parametrize("form", ["cell", "columns", "7.3", "loose", "npz"])
def test_any_number_of_rows_is_oriented_by_the_schema(form, count, toy, mat, mat73, npz, read):
    trained = read(mat(X1=toy.a, X2=toy.b, Y=toy.classes))
    a, b = toy.a[:count], toy.b[:count]
    path = {
        "cell": lambda: mat(X=[a, b], Y=toy.classes[:count]),
        "columns": lambda: mat(X=[a.T, b.T]),
        "7.3": lambda: mat73(X=[a, b], label=toy.labels[:count]),
        "loose": lambda: mat(X2=b.T, X1=a.T, gt=toy.classes[:count]),
        "npz": lambda: npz(X2=b, X1=a, labels=toy.labels[:count]),
    }[form]()
    new = read(path, like=trained)
    assert_array_equal(new.views[0].values, a)
    assert_array_equal(new.views[1].values, b)


@pytest.mark.parametrize("first", [[], [np.empty((0, 0))], [np.full((1, 5), np.nan)]])
def test_a_cell_may_lack_a_view_and_the_remembered_labels(first, toy, mat, read):
    trained = read(mat(X=[toy.a, toy.b], noisy=toy.labels), labels="noisy")
    new = read(mat(X=[*first, toy.b[:1]]), like=trained, labels="noisy")
    assert new.present.tolist() == [[False, True]]
    assert_array_equal(new.views[1].values, toy.b[:1])


def test_positions_count_only_where_they_are_unambiguous(toy):
    schema = Schema.of(from_arrays([toy.a, -toy.a]))
    assert_array_equal(match(from_arrays([None, toy.a]), schema).present[0], [False, True])
    assert_array_equal(match(from_arrays({"view0": toy.a}), schema).present[0], [True, False])
    with pytest.raises(UserError, match="cannot be matched"):
        match(from_arrays([toy.a]), schema)
    with pytest.raises(UserError, match="has 7 columns, but the model was trained on 5"):
        match(from_arrays([toy.a, toy.b]), schema)


def test_new_rows_are_stored_as_the_training_rows_were(toy):
    trained = from_arrays([sparse.csr_matrix(toy.a), toy.b])
    new = match(from_arrays([toy.a, sparse.coo_array(toy.b)]), Schema.of(trained))
    assert new.fingerprint == trained.fingerprint


def test_frames_in_memory_equal_their_files(tables, read):
    folder = tables(a="id,x,city,ok\n0,1.5,Rome,true\n1,,,\n2,,Oslo,false\n", b="id,z\n1,4\n")
    frame = pd.DataFrame(
        {"x": [1.5, None, None], "city": ["Rome", None, "Oslo"], "ok": [True, None, False]}
    )
    before = frame.copy()
    data = from_arrays({"a": frame, "b": pd.Series([None, 4, None], dtype="Int64", name="z")})
    assert data.fingerprint == read(folder).fingerprint
    assert frame.equals(before)


@pytest.mark.parametrize(
    ("labels", "names", "classes"),
    [
        ([10, 9, np.nan], ("9", "10"), [1, 0, -1]),
        (np.array([100, -2, 5]), ("-2", "5", "100"), [2, 0, 1]),
        (["b", None, "a"], ("a", "b"), [1, -1, 0]),
        (["b", np.nan, "a"], ("a", "b"), [1, -1, 0]),
        (pd.Series(["b", pd.NA, "a"], dtype="category"), ("a", "b"), [1, -1, 0]),
    ],
)
def test_classes_in_memory(labels, names, classes, toy):
    found = from_arrays([toy.a[:3]], labels).labels
    assert (found.names, found.classes.tolist()) == (names, classes)


def test_a_label_frame_keeps_its_names_and_unknowns(toy):
    found = from_arrays([toy.a[:2]], pd.DataFrame({"p": [1, np.nan], "q": [False, True]})).labels
    assert (found.kind, found.names) == ("multilabel", ("p", "q"))
    assert found.known.tolist() == [[True, True], [False, True]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda t: (t.a,), "list or a dict"),
        (lambda t: ([],), "no view"),
        (lambda t: ([t.a, t.b[:9]],), "40 in 'view0', 9 in 'view1'"),
        (lambda t: ([t.a], t.classes[:9]), "9 in the labels"),
        (lambda t: ([t.a[0]],), "samples x features"),
        (lambda t: ([[["x"]]],), "Expected numbers"),
        (lambda t: ([[[1.0], [np.nan]]],), "these have none: '1'"),
        (lambda t: ([pd.DataFrame(t.a), pd.DataFrame(t.b)[::-1]],), "different orders"),
        (lambda t: ([pd.DataFrame(t.a), pd.DataFrame(t.b, range(1, 41))],), "'0' in 'view0'"),
        (lambda t: ([pd.DataFrame(t.a)], pd.Series(t.classes, range(1, 41))), "'1' in the labels"),
    ],
)
def test_wrong_arrays_are_refused(arguments, cause, toy):
    with pytest.raises(UserError, match=cause):
        from_arrays(*arguments(toy))


def test_a_frame_that_only_counts_its_rows_pairs_by_position(toy):
    named = pd.DataFrame(toy.a, [f"s{number}" for number in range(40)])
    assert len(from_arrays([named, pd.DataFrame(toy.b)], pd.Series(toy.classes))) == 40


def test_a_lone_table_is_known_by_its_columns(people, tables, read):
    new = read(tables(today="song,h\n9,4\n") / "today.csv", like=people)
    assert new.present.tolist() == [[False, True]]


def test_a_lone_matrix_is_known_by_its_width(toy, mat, read):
    trained = from_arrays({"hue": toy.a, "gist": toy.b})
    assert read(mat(X=[toy.b[:1]]), like=trained).present.tolist() == [[False, True]]
