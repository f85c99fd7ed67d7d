import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mvplatform import UserError
from mvplatform.recipe import yaml_text
from mvplatform.recipe.document import shipped_recipes
from mvplatform.recipe.recipe import Recipe, compose


def checked(mvp, *arguments):
    return yaml.safe_load(mvp("check", *arguments).stdout)


@pytest.mark.parametrize(
    "name", [name for name in shipped_recipes() if not name.startswith("protocol")]
)
def test_shipped_recipes_are_valid_and_say_what_they_are(mvp, name):
    data = (
        [] if "views" in compose(name).values or name.startswith("study") else ["--data", "yeast"]
    )
    assert checked(mvp, name, *data)["model"]["use"]
    assert re.search(rf"^  {name} +[A-Za-z]", mvp("list", "recipes").stdout, re.MULTILINE)


def test_all_errors_come_together_with_place_value_and_choices(mvp, folder):
    (folder / "base.yaml").write_text("views: yeast\nsplit: {train: 7}\n")
    (folder / "r.yaml").write_text(
        "extends: base.yaml\n"
        "corruptors:\n"
        "  - {use: missing_views, scheme: per_row}\n"
        "transforms: [{use: pca, dims: no}]\n"
        "model:\n"
        "  use: network\n"
        "  fuser: masked_meen\n"
        "  train: {epoch: 3}\n"
    )
    message = mvp("run", "r.yaml", "--set", "model.dropout=.nan", status=2).stderr
    for expected in (
        "6 errors",
        "base.yaml, line 2: split.train: got 7",
        "r.yaml, line 3: corruptors.missing_views.scheme: got 'per_row'; should be 'per_view' or",
        "r.yaml, line 4: transforms.pca.dims: got 'no'",
        "line 7: model.fuser: 'masked_meen' is not among the installed fusers.",
        "Did you mean 'masked_mean'?",
        "line 8: model.train.epoch: no such key. Did you mean 'epochs'?",
        "--set model.dropout",
    ):
        assert expected in message
    assert not (folder / "runs").exists()


def test_mappings_merge_lists_replace_and_a_new_use_starts_afresh(mvp, folder):
    (folder / "a.yaml").write_text("extends: quickstart\nmodel: {width: 8, train: {lr: 1e-4}}\n")
    (folder / "b.yaml").write_text(
        "extends: a.yaml\ncorruptors: [label_noise]\nmodel: {train: {epochs: 3}}"
    )
    recipe = checked(mvp, "b.yaml")
    assert [c["use"] for c in recipe["corruptors"]] == ["label_noise"]
    train = recipe["model"]["train"]
    assert (recipe["model"]["width"], train["lr"], train["epochs"], train["weight_decay"]) == (
        8,
        1e-4,
        3,
        0.05,
    )
    assert checked(mvp, "b.yaml", "--set", "model.use=prior")["model"] == {"use": "prior"}


def test_set_reaches_defaults_and_list_items(mvp):
    changes = [
        "model.graph.k=5",
        "model.losses.filter_agreement.weight=2",
        "transforms.pca.dims=7",
        "corruptors.missing_views.rate=0.1",
        "corruptors.missing_labels=null",
    ]
    recipe = checked(
        mvp, "protocol_yeast", "--set", "model=dmhnf", *(f"--set={c}" for c in changes)
    )
    assert recipe["model"]["graph"] == {
        "use": "knn_hypergraph",
        "k": 5,
        "temperature": 0.1,
        "threshold": 0.1,
    }
    assert [loss["weight"] for loss in recipe["model"]["losses"]][::2] == [1, 2]
    assert recipe["transforms"][1] == {"use": "pca", "views": None, "dims": 7, "whiten": 0.5}
    assert recipe["corruptors"] == [{"use": "missing_views", "rate": 0.1, "scheme": "per_sample"}]


def test_what_check_prints_is_a_recipe_that_resolves_to_itself(mvp, folder):
    (folder / "full.yaml").write_text(printed := mvp("check", "dmhnf_yeast").stdout)
    assert mvp("check", "full.yaml").stdout == printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("views: yeast\nmodel: prior\nviews: file", "line 3: the key 'views' is repeated"),
        ("a: &x [1]\nb: *x", "aliases"),
        ("model: !!python/object/apply:os.getcwd []", "tags"),
        ("a: " + "[" * 5000, "nested more than 32"),
        ("#" * 1_000_001, "limit of 1,000,000"),
        ("extends: r.yaml", "extends itself"),
        ("extends: nowhere.yaml", "no recipe file or shipped recipe 'nowhere.yaml'"),
        ("- a list", "not a recipe"),
        ("model: prior", "views: is required"),
        ("views: yeast\nmodel: os.system", "not among the installed models"),
        ("views: yeast\nmodel: prior\nseeds: [1, 1]", "repeats a seed"),
        (
            "views: yeast\nmodel: prior\ntask: clustering",
            "'prior' does not serve the task clustering",
        ),
        (
            "views: yeast\nmodel: {use: network, graph: knn_graph, train: {batch_size: 9}}",
            "batch_size to full",
        ),
        (
            "views: yeast\nmodel: {use: dmhnf, losses: [reconstruction]}",
            "needs the output 'reconstructions'",
        ),
    ],
    ids=range(14),
)
def test_refusals(mvp, folder, text, cause):
    (folder / "r.yaml").write_text(text)
    assert cause in mvp("check", "r.yaml", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows(mvp, folder, encoding):
    (folder / "r.yaml").write_bytes("views: yeast\r\nmodel: prior\r\n".encode(encoding))
    assert checked(mvp, "r.yaml")["views"] == {"use": "yeast"}


def test_scalars_keep_their_meaning():
    values = yaml_text.parse("[1e-4, 1.0e4, no, on, 010, 1:30, true, 2024-01-02]", "")[0]
    assert values == [1e-4, 1e4, "no", "on", "010", "1:30", True, "2024-01-02"]
    assert yaml_text.parse(yaml_text.dump([*values, "1e-4"]), "")[0] == [*values, "1e-4"]


WORDS = st.sampled_from(
    [
        "use",
        "model",
        "train",
        "lr",
        "losses",
        "graph",
        "k",
        "views",
        "transforms",
        "corruptors",
        "seeds",
        "grid",
        "extends",
        "0",
        "1",
        "-1",
        "1e9",
        "null",
        "network",
        "dmhnf",
        "prior",
        "pca",
        "missing_views",
        "rate",
        "members",
        "ensemble",
        "path",
        "split",
        "task",
    ]
)
VALUES = st.recursive(
    WORDS | st.sampled_from(["[", "'", "*a", "é", "", "{a: 1", "\0", "=", "<<"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(WORDS, inner, max_size=3).map(
            lambda d: "{" + ", ".join(f"{k}: {v}" for k, v in d.items()) + "}"
        )
    ),
    max_leaves=5,
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.lists(WORDS, min_size=1, max_size=4), VALUES), min_size=1, max_size=2))
def test_any_override_gives_a_recipe_or_a_message(changes):
    try:
        recipe = Recipe.of(
            compose("quickstart", set=[f"{'.'.join(key)}={value}" for key, value in changes])
        )
    except UserError as error:
        assert len(str(error)) > 10
    else:
        assert Recipe.of(compose(recipe.dump())).dump() == recipe.dump()


def test_list_describes_components(mvp):
    assert re.search(r"models\n(  .*\n)*  network +A general neural network", mvp("list").stdout)
    detail = mvp("list", "models", "network").stdout
    assert "train.lr: 0.005" in detail and "fuser: {use: masked_mean}" in detail
    assert "Did you mean 'network'" in mvp("list", "models", "netwrok", status=2).stderr


def test_naming_the_same_component_again_keeps_its_settings(mvp):
    assert checked(mvp, "dmhnf_corel5k_paper", "--set=model=dmhnf")["model"]["vote"] == 0
