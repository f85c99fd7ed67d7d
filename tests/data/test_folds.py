"""Fold files in the published layout."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import whosmat

from mvplatform import UserError
from mvplatform.builtin.splitters.fold_format import Fold, read_folds, write_folds

RNG = np.random.default_rng(0)
PRESENT, KNOWN, ORDER = RNG.random((40, 2)) < 0.7, RNG.random((40, 4)) < 0.5, RNG.permutation(40)


def test_the_permutation_counts_from_one_and_rounds_up(mat):
    order = np.arange(33, 0, -1)
    path = mat(
        folds_data=[PRESENT[:33]] * 2, folds_label=[KNOWN[:33]] * 2, folds_sample_index=[order] * 2
    )
    _, fold = read_folds(path, 33, 2, 4)
    assert (len(fold.train), fold.validation.tolist()) == (24, [8, 7, 6, 5, 4])
    assert fold.test.tolist() == [3, 2, 1, 0]
    assert_array_equal(fold.present, PRESENT[:33])
    assert_array_equal(fold.known, KNOWN[:33])


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("fold", "variables"),
    [
        (Fold(PRESENT), 1),
        (Fold(PRESENT, KNOWN, ORDER[:28], ORDER[28:34], ORDER[34:]), 3),
        (Fold(PRESENT, KNOWN, ORDER[:20], ORDER[:0], ORDER[25:], ~KNOWN), 5),
    ],
)
def test_written_folds_read_back(fold, variables, count, tmp_path):
    write_folds(tmp_path / "folds.mat", [fold] * count)
    folds = read_folds(tmp_path / "folds.mat", 40, 2, 4)
    assert (len(folds), len(whosmat(tmp_path / "folds.mat"))) == (count, variables)
    for name, value in fold._asdict().items():
        assert_array_equal(getattr(folds[-1], name), value)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"folds": [PRESENT[:30]]}, "30 x 2, but the data has 40 samples x 2 views"),
        ({"folds_data": [PRESENT], "folds_label": [KNOWN[:, :3]]}, "40 x 3, but .* x 4 labels"),
        ({"folds_data": [PRESENT], "folds_sample_index": [ORDER]}, "rows 1 to 40 once each"),
        ({"folds_data": [PRESENT] * 2, "folds_label": [KNOWN] * 3}, "has 3 folds"),
        ({"folds": [2 * PRESENT]}, "not a mask"),
        ({"X": PRESENT}, "not a fold file"),
    ],
)
def test_a_wrong_fold_file_is_refused(variables, cause, mat):
    with pytest.raises(UserError, match=f"data.mat.*{cause}"):
        read_folds(mat(**variables), 40, 2, 4)
