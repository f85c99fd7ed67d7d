"""Free text, dates and columns of many categories, as the `auto` recipes meet them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import mvplatform
from mvplatform import UserError
from mvplatform.data.arrays import from_arrays

STEPS = ["dates", "tfidf", "many_categories", "one_hot", "impute"]
FILLER = ["the", "dress", "is", "very", "and", "fits", "colour", "size", "quite", "so"]


def fitted(frame, steps=STEPS):
    """The transforms, fitted on all rows of this table."""
    data = from_arrays({"table": frame}, np.arange(len(frame)) % 2)
    plan = mvplatform.plan_for({"model": "prior", "transforms": steps}, data=data)
    pipeline = plan.fit(plan.data, 0, mvplatform.pick_device("cpu"))
    return pipeline, {view.name: view for view in pipeline.transform(data).views}


def reviews(rows=160, seed=0):
    rng = np.random.default_rng(seed)
    good = rng.random(rows) < 0.5
    words = [[*rng.choice(FILLER, 6), "lovely" if x else "awful"] for x in good]
    text = [" ".join([*row, f"private{at}x"]) for at, row in enumerate(words)]
    table = {"id": range(rows), "age": rng.integers(18, 80, rows), "review": text}
    table["shop"] = rng.choice(["north", "south"], rows)
    table["bought"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, rows), "D")
    table["serial"] = [f"private{at}x" for at in range(rows)]
    return pd.DataFrame(table | {"liked": np.where(good, "yes", "no")})


def test_auto_takes_every_kind_of_column_and_saves_no_text(mvp, folder, caplog):
    reviews().to_csv("train.csv", index=False)
    options = ["--set=views.label_columns=liked", "--set=split.train=0.7", "--out=out"]
    shown = mvp("run", "auto", "--data=train.csv", *options).stdout
    assert "'review'" in shown and "'bought'" in shown
    assert not any("private" in path.read_text() for path in folder.rglob("model.json"))
    new = reviews(40, seed=1).assign(shop="east")
    new.loc[0, "review"] = "  "
    new.to_csv("new.csv", index=False)
    model = mvplatform.load("out")
    assert model.score("new.csv")["auroc"] > 0.95
    assert "'east', which the model never saw" in caplog.text
    assert model.pipeline.transform(model.read("new.csv")).present[0].tolist() == [True, False]
    new[:1].to_csv("one.csv", index=False)
    np.testing.assert_allclose(model.predict("one.csv"), model.predict("new.csv")[:1], atol=1e-5)


def test_tfidf_is_scikit_learns():
    frame = reviews()[["review"]]
    plain = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    expected = plain.fit_transform(frame["review"]).toarray()
    np.testing.assert_allclose(fitted(frame)[1]["table"].values.toarray(), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "term"), [("这件衣服很好看", "衣 服"), ("यह किताब अच्छी है", "किताब")]
)
def test_words_of_other_scripts_are_found(text, term):
    frame = pd.DataFrame({"note": [f"{text} {at}" for at in range(20)]})
    assert term in fitted(frame)[1]["table"].columns


def test_a_short_text_weighs_as_much_as_a_long_one():
    frame = pd.DataFrame({"title": ["good"] * 2, "body": ["a b c d e f g h i"] * 2})
    view = fitted(frame, [{"use": "tfidf", "columns": ["title", "body"]}])[1]["table"]
    assert view.values[0, view.columns.index("good")] ** 2 == pytest.approx(0.5)


def test_columns_can_be_chosen():
    frame = reviews()[["age", "shop"]]
    views = fitted(frame, [{"use": "tfidf", "columns": ["shop"]}])[1]
    assert views["table (text)"].columns == ("north", "south")
    with pytest.raises(UserError, match="no text column 'shops'"):
        fitted(frame, [{"use": "tfidf", "columns": ["shops"]}])


def test_a_few_long_categories_are_no_free_text():
    frame = pd.DataFrame({"answer": ["I do not agree at all", "I agree with it fully"] * 10})
    assert fitted(frame)[1]["table"].columns[0] == "answer=I agree with it fully"


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y"),
        *("%Y/%m/%d", "%Y-%m-%dT%H:%M:%S+02:00", "%d/%m/%Y %H:%M"),
    ],
)
def test_dates_in_common_forms_give_the_same_days(form):
    days = np.arange(0, 900, 23)
    dates = pd.Timestamp("2021-01-02") + pd.to_timedelta(days, "D")
    view = fitted(pd.DataFrame({"seen": dates.strftime(form)}))[1]["table"]
    assert view.columns == ("seen (days)", "seen (year, sin)", "seen (year, cos)")
    np.testing.assert_allclose(view.values[:, 0], days)


def test_dates_that_read_both_ways_are_remarked_on(caplog):
    frame = pd.DataFrame({"seen": ["01/02/2024", "02/03/2024", "03/03/2024"] * 4})
    pipeline, views = fitted(frame)
    assert views["table"].values[1, 0] == 32 and "day_first" in pipeline.notes()[0]
    pipeline, views = fitted(frame, [{"use": "dates", "day_first": True}])
    assert views["table"].values[1, 0] == 30 and "day_first" not in pipeline.notes()[0]
    new = from_arrays({"table": pd.DataFrame({"seen": ["2024-02-11", "soon"]})})
    np.testing.assert_equal(pipeline.transform(new).views[0].values[:, 0], [10, np.nan])
    assert "'soon'" in caplog.text
    monthly = pd.DataFrame({"seen": ["01/01/2024", "01/02/2024", "01/03/2024"] * 4})
    assert fitted(monthly)[1]["table"].values[1, 0] == 31


def test_new_dates_in_another_form_are_read_or_refused():
    def days(pipeline, *cells):
        new = from_arrays({"table": pd.DataFrame({"seen": cells})})
        return pipeline.transform(new).views[0].values[:, 0].tolist()

    iso, _ = fitted(pd.DataFrame({"seen": ["2024-01-01", "2024-03-20"] * 4}))
    assert days(iso, "2 Feb 2024", "February 2, 2024", "13.01.2024", "1/13/24") == [32, 32, 12, 12]
    with pytest.raises(UserError, match="'1/2/2024', whose day and month"):
        days(iso, "2024-01-05", "1/2/2024")
    british, _ = fitted(pd.DataFrame({"seen": ["01/01/2024", "20/03/2024"] * 4}))
    assert days(british, "01.02.24", "01/02/2024 12:00") == [31, 31.5]
    with pytest.raises(UserError, match="'01/13/2024', whose day and month"):
        days(british, "01/13/2024")


def test_values_that_recur_become_a_view():
    codes = [f"C{at}" for at in [*range(60), *range(55)]]
    _, views = fitted(pd.DataFrame({"x": np.arange(115.0), "code": codes}))
    view = views["table (categories)"]
    assert views["table"].columns == ("x",) and view.values.shape == (110, 55)
    found = [view.columns[at] for at in view.values.argmax(1)]
    assert found == [f"code={codes[row]}" for row in view.rows]


def test_other_models_are_told_which_transforms_to_add():
    frame = reviews()
    data = from_arrays({"table": frame[["age", "review"]]}, frame["liked"])
    recipe = {"model": {"use": "network", "train": {"epochs": 30}}}
    with pytest.raises(UserError, match=r"transforms=\[dates, tfidf") as error:
        mvplatform.run(recipe, data=data)
    advice = str(error.value).split("--set ")[1].strip("'")
    assert mvplatform.run(recipe, data=data, set=[advice]).metrics["auroc"]["mean"] > 0.9
