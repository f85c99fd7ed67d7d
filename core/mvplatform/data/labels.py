"""From the ways people write labels down to `Labels`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mvplatform.data.building import is_sparse
from mvplatform.data.dataset import Labels
from mvplatform.data.limits import check_shape
from mvplatform.data.messages import log, natural, some
from mvplatform.errors import UserError

_FEW_CLASSES = 20


def class_labels(values: np.ndarray) -> Labels:
    """Make `Labels` from one class for each sample. NaN and empty text mean no class.

    The classes are numbered in ascending order.
    """
    is_text = values.dtype.kind == "U"
    labelled = values != "" if is_text else values == values
    distinct, numbers = np.unique(values[labelled], return_inverse=True)
    if not len(distinct):
        raise UserError("No row has a class. Read it without labels: --set views.labels=none.")
    if distinct.dtype.kind == "f":
        whole = (distinct == np.round(distinct)) & (np.abs(distinct) < 2**63)
        if not whole.all():
            raise UserError(f"Classes are names or whole numbers, unlike {some(distinct[~whole])}.")
        distinct = distinct.astype(np.int64)
    check_shape("The table of samples by classes", (len(values), len(distinct)), 4)
    classes = np.full(len(values), -1)
    classes[labelled] = numbers
    return Labels.from_classes(classes, [str(name) for name in distinct.tolist()])


def vector_labels(values: np.ndarray, name: str, kind: str | None = None) -> Labels:
    """Make `Labels` from a vector: a numeric target if it has fractions, and else classes."""
    known = values[values == values]
    if kind == "numbers" or (kind is None and (known != np.round(known)).any()):
        return number_labels(values[:, None], [name])
    if kind is None:
        refuse_many_classes(known, name)
    return class_labels(values)


def refuse_many_classes(known: np.ndarray, name: str) -> None:
    """Refuse values that look more like prices or ids than like classes."""
    distinct = np.unique(known)
    count, is_text = len(distinct), known.dtype.kind == "U"
    are_rare = count > _FEW_CLASSES / 2 and 2 * count > len(known)
    if is_text and are_rare and count > _FEW_CLASSES:
        raise UserError(
            f"{name!r} holds {count:,} different texts in {len(known):,} rows, such as "
            f"{some(distinct, 2)}. If these are the classes, --set views.label_kind=classes."
        )
    if not is_text and (are_rare or (count > _FEW_CLASSES and not _count_up(distinct))):
        raise UserError(
            f"{name!r} holds {count:,} different whole numbers in {len(known):,} rows. Say what "
            "they are: --set views.label_kind=numbers, or --set views.label_kind=classes."
        )


def _count_up(distinct: np.ndarray) -> bool:
    return bool(distinct[0] in (-1, 0, 1) and (np.diff(distinct) == 1).all())


def untick(signs: Any, source: str) -> Any:
    """Turn blanks into 0 if the labels are ticks, which hold nothing but 1 and blanks."""
    if is_sparse(signs) or not (blank := signs != signs).any() or blank.all():
        return signs
    if not (ticked := (blank | (signs == 1)).all(0)).all():
        if count := int((ticked & ~blank.all(0)).sum()):
            log.warning(
                f"{count:,} of the labels in {source} hold only 1 and blanks. Beside labels that "
                "hold 0, a blank means unknown. Write 0 wherever a label is absent."
            )
        return signs
    log.warning(f"The labels in {source} are ticks, so an empty cell is read as absent.")
    return np.nan_to_num(signs)


def matrix_labels(matrix: Any, names: Sequence[str] = (), zero: str | None = None) -> Labels:
    """Make `Labels` from a (samples, labels) matrix of 0/1 or -1/+1. NaN means unknown."""
    check_shape("The label matrix", matrix.shape, 4)
    matrix = matrix.toarray() if is_sparse(matrix) else matrix
    names = tuple(names or map(str, range(matrix.shape[1])))
    positive, zeros, minus = matrix == 1, matrix == 0, matrix == -1
    if (other := ~(positive | zeros | minus) & (matrix == matrix)).any():
        row, column = np.argwhere(other)[0]
        raise UserError(
            f"Label {names[column]!r} is {matrix[row, column]} in row {row}. "
            "A label matrix holds 0 and 1, or -1 and +1, with blanks where it is unknown."
        )
    if zero is None and zeros.any() and minus.any():
        raise UserError(
            "The labels hold -1, 0 and +1. Say what 0 means: --set views.zero=unknown (and -1 is "
            "negative), or --set views.zero=negative (and -1 is unknown)."
        )
    negative = {"unknown": minus, "negative": zeros, None: minus | zeros}[zero]
    return Labels("multilabel", names, positive, positive | negative)


def number_labels(matrix: Any, names: Sequence[str] = ()) -> Labels:
    """Make `Labels` from a (samples, targets) matrix of real numbers. NaN means unknown."""
    check_shape("The matrix of targets", matrix.shape, 8)
    values = np.asarray(matrix.toarray() if is_sparse(matrix) else matrix, np.float64)
    names = tuple(names or map(str, range(values.shape[1])))
    for row, column in np.argwhere(np.isinf(values))[:1]:
        raise UserError(f"The target {names[column]!r} is infinite in row {row}.")
    return Labels("numbers", names, values, ~np.isnan(values))


def list_labels(lists: Sequence[Sequence[str] | None]) -> Labels:
    """Make `Labels` from each sample's list of label names. None means that none is known."""
    names = sorted({name for listed in lists for name in listed or ()}, key=natural)
    if not names:
        raise UserError("Every list of labels is empty.")
    check_shape("The table of samples by labels", (len(lists), len(names)), 4)
    column = {name: number for number, name in enumerate(names)}
    values = np.zeros((len(lists), len(names)), bool)
    for row, listed in enumerate(lists):
        values[row, [column[name] for name in listed or ()]] = True
    known = np.array([listed is not None for listed in lists])
    known = np.broadcast_to(known[:, None], values.shape)
    return Labels("multilabel", tuple(names), values, known, listed=True)


def as_kind(labels: Labels, kind: str | None) -> Labels:
    """Convert labels to the kind that the user asked for, if any."""
    if kind in (None, labels.kind):
        return labels
    if "numbers" in (kind, labels.kind):
        raise UserError(f"The labels are {labels.kind}, and cannot be read as {kind}.")
    if kind == "multilabel":
        return Labels("multilabel", labels.names, labels.values, labels.known, listed=True)
    counts = labels.values.sum(1)
    if (counts > 1).any():
        raise UserError(f"The labels are not classes: {(counts > 1).sum():,} rows have several.")
    return Labels.from_classes(np.where(counts, labels.values.argmax(1), -1), labels.names)
