"""Every installed first-party component meets its contract."""

from unittest import SkipTest

import pytest

from mvplatform.registry import BASES, installed
from mvplatform.testing import checks_for

SHORT = {"train": {"epochs": 40, "lr": 0.02}, "width": 32}
BRIEF = {"epochs": 15, "lr": 0.03}


def small(lr, **stages):
    """A narrow clustering network, with a short schedule or with short stages."""
    lengths = {name: {"epochs": epochs, "lr": lr} for name, epochs in stages.items()}
    return {"hidden": [32], "width": 8, "train": lengths.get("train") or {"stages": lengths}}


SETTINGS = {
    "dicnet": {
        "relative_widths": [],
        "widths": [32],
        "code_width": 16,
        "train": {"epochs": 30, "lr": 0.3},
    },
    "sip": SHORT | {"hidden": [], "losses": {"label_prototypes": {"hidden": []}}},
    "label_prototypes": {"hidden": [16]},
    "naim3l": {"iterations": 30},
    "glocal": {"rank": 4, "warm_up": 5, "iterations": 2},
    "lvsl": {"iterations": 3},
    "imvwl": {"rank": 12, "iterations": 10},
    "slcce": {"hidden": [32], "train": {"epochs": 20}},
    "feature_consistency": {"weight": 0.05},
    "completer": {
        "hidden": [32],
        "losses": {"dual_prediction": {"start": 2, "hidden": [16]}},
        "train": {"epochs": 40, "lr": 0.01},
    },
    "dual_prediction": {"start": 2, "hidden": [16]},
    "cpspan": small(0.02, pretrain=10, align=3),
    "cpspan_instances": {"weight": 0.01},
    "cpspan_prototypes": {"weight": 0.01},
    "apadc": small(0.02, train=15),
    "apadc_discrepancy": {"weight": 0.1},
    "divide": small(0.02, train=15) | {"predictor": [16], "decay": 0.5},
    "divide_contrastive": {"walk_start": 2},
    "dvimc": small(0.01, pretrain=10, cluster=10) | {"prior_rate": 1.0},
    "vital": small(0.02, align=10, rectify=1),
    "network": SHORT,
    "dmhnf": SHORT,
    "ensemble": {"members": [{"use": "network", **SHORT}, "prior"], "min_validation": 10},
}
HOSTS = {
    "expert_agreement": {"fuser": "gaussian_experts"},
    "filter_agreement": {"losses": ["filtered_bce"]},
}
HOSTS |= {
    name: SETTINGS[model] | {"use": model, "losses": [other], "train": {"stages": [], **BRIEF}}
    for name, model, other in [
        ("divide_contrastive", "divide", "apadc_information"),
        ("dvimc_elbo", "dvimc", "dvimc_coherence"),
        ("dvimc_coherence", "dvimc", "dvimc_elbo"),
        ("vital_intra", "vital", "vital_inter"),
    ]
}
HOSTS |= {
    name: {"train": BRIEF}
    for name in (
        *("cpspan_instances", "cpspan_prototypes", "vital_inter", "vital_rectified"),
        *("apadc_information", "apadc_discrepancy", "apadc_variance", "dvimc_product"),
    )
}
FEATURE_BLIND = {
    "learns_a_clear_signal",
    "uses_its_last_view",
    "runs_transductively",
    "agrees_across_devices",
}
# These need a user's file or a download. tests/data and test_tasks.py bring those, and
# the encoders are checked with tiny models in their plugin's tests.
NEED_FILES = {"file", "external", "fold_file", "text_encoder", "image_encoder"}


def first_party():
    for kind in BASES:
        for name, owners in installed().owners(kind).items():
            is_download = kind == "views" and name not in ("yeast", "handwritten")
            is_alias = (kind, name) == ("models", "auto")
            if name not in NEED_FILES and kind != "readers" and not is_download and not is_alias:
                yield from (
                    item for owner, item in owners.items() if owner.startswith("mvplatform")
                )


def all_checks():
    for component in first_party():
        name = component.name
        for check in checks_for(component, SETTINGS.get(name), HOSTS.get(name)):
            if name == "network" and check.subject.task == "clustering":
                continue
            if name != "prior" or check.name not in FEATURE_BLIND:
                yield check
    # The network clusters only with a loss that needs no labels.
    clustering = SHORT | {"losses": ["reconstruction"]}
    checks = checks_for(installed().find("models", "network"), clustering)
    yield from (check for check in checks if check.subject.task == "clustering")


def marked(check):
    """The comparators' many parts would double the time of `make test`."""
    plugin = check.subject.component.__module__.partition(".")[0]
    is_slow = plugin in ("mvplatform_multilabel", "mvplatform_clustering")
    return pytest.param(check, id=str(check), marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize("check", list(map(marked, all_checks())))
def test_contract(check):
    try:
        check()
    except SkipTest as reason:
        pytest.skip(str(reason))


def test_no_plugin_is_broken():
    assert not installed().broken
