"""Every installed first-party component meets its contract."""

from unittest import SkipTest

import pytest

from mvplatform.registry import BASES, installed
from mvplatform.testing import checks_for

SHORT = {"train": {"epochs": 40, "lr": 0.02}, "width": 32}
SETTINGS = {
    "dicnet": {
        "relative_widths": [],
        "widths": [32],
        "code_width": 16,
        "train": {"epochs": 30, "lr": 0.3},
    },
    "imvwl": {"rank": 12, "iterations": 10},
    "slcce": {"hidden": [32], "train": {"epochs": 20}},
    "feature_consistency": {"weight": 0.05},
    "completer": {
        "hidden": [32],
        "losses": {"dual_prediction": {"start": 2, "hidden": [16]}},
        "train": {"epochs": 40, "lr": 0.01},
    },
    "dual_prediction": {"hidden": [16]},
    "network": SHORT,
    "dmhnf": SHORT,
    "ensemble": {"members": [{"use": "network", **SHORT}, "prior"], "min_validation": 10},
}
HOSTS = {"filter_agreement": {"losses": ["filtered_bce"]}}
FEATURE_BLIND = {
    "learns_a_clear_signal",
    "uses_its_last_view",
    "runs_transductively",
    "agrees_across_devices",
}
# These need a user's file or a download. tests/data and test_tasks.py bring those.
NEED_FILES = {"file", "external", "fold_file"}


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


@pytest.mark.parametrize("check", list(all_checks()), ids=str)
def test_contract(check):
    try:
        check()
    except SkipTest as reason:
        pytest.skip(str(reason))


def test_no_plugin_is_broken():
    assert not installed().broken
