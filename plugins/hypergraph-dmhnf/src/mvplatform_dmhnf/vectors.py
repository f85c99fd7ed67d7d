"""A unit vector for each label: from co-occurrence, a word-vector file or a text encoder."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Transform, UserError, View, resolve

COOCCURRENCE_DIMS = 64


def embedder(
    file: str | None, encoder: str | None, names: tuple[str, ...]
) -> Callable[[Tensor], Tensor]:
    """A function from (m, n) training labels to the labels' (n, d) vectors."""
    if not file and not encoder:
        return from_cooccurrence
    fixed = from_file(file, names) if file else from_encoder(str(encoder), names)
    return lambda labels: fixed.to(labels)


def from_cooccurrence(labels: Tensor) -> Tensor:
    """A truncated factorisation of the positive pointwise mutual information of (m, n) labels."""
    counts = (labels.T @ labels).double().cpu()
    alone = counts.diagonal()
    information = (counts * len(labels) / torch.outer(alone, alone).clamp_min(1)).clamp_min(1).log()
    strengths, directions = torch.linalg.eigh(information)
    vectors = (directions * strengths.clamp_min(0).sqrt())[:, -COOCCURRENCE_DIMS:]
    return functional.normalize(vectors, eps=1e-6).to(labels)


def from_file(path: str, names: Sequence[str]) -> Tensor:
    """From GloVe or word2vec text. A name that is not listed is the mean of its listed words."""
    words = [re.findall(r"[^\W_]+", name.lower()) for name in names]
    found = _read_vectors(path, {name.lower() for name in names}.union(*words))
    listed = [
        [found[name.lower()]] if name.lower() in found else [found[w] for w in parts if w in found]
        for name, parts in zip(names, words, strict=True)
    ]
    if absent := [name for name, vectors in zip(names, listed, strict=True) if not vectors]:
        raise UserError(
            f"{path} has no vector for {len(absent)} of {len(names)} labels, such as {absent[:5]}. "
            "Each line should be a word and its numbers, separated by spaces."
        )
    return functional.normalize(torch.tensor(np.array([np.mean(v, 0) for v in listed])).float())


def _read_vectors(path: str, wanted: set[str]) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                word, rest = [*line.split(maxsplit=1), "", ""][:2]
                is_header = number == 1 and word.isdigit() and rest.strip().isdigit()
                if word.lower() in wanted and word.lower() not in found and not is_header:
                    vector = found[word.lower()] = np.array(rest.split(), dtype=float)
                    if (
                        len(vector) != len(next(iter(found.values())))
                        or not np.isfinite(vector).all()
                        or not len(vector)
                    ):
                        raise ValueError(f"line {number} is not a vector like the others")
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the word vectors {path} as UTF-8 text: {error}") from None
    return found


def from_encoder(encoder: str, names: tuple[str, ...]) -> Tensor:
    """From the transform `text_encoder`, with a Hugging Face name or a local folder."""
    if not all(re.search(r"[^\W\d_]", re.sub(r"(?i)^(label|class)", "", name)) for name in names):
        raise UserError(f"text_encoder needs labels with names, and these are called {names[:3]}.")
    transform = resolve(Transform, {"use": "text_encoder", "model": encoder}).build()
    transform.device = torch.device("cpu")
    texts = np.array([[name.replace("_", " ")] for name in names], object)
    view = View("label names", texts, np.arange(len(names)), kind="text")
    encoded = transform.apply(view, transform.fit(view))
    assert isinstance(encoded, View)
    return torch.tensor(encoded.values)
