"""What the two encoders share: a pinned model, and vectors that are computed once."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pydantic
import torch
from pydantic import Field

from mvplatform import Fitted, Transform, UserError, View
from mvplatform.data import cell_digest, progress_bar
from mvplatform_pretrained.cache import Cache
from mvplatform_pretrained.checkpoint import Checkpoint, folder_revision


class Encoder(Transform):
    """Turns each raw cell into a vector of length 1."""

    chunk: ClassVar[int]
    """How many cells are encoded between two writes to the cache."""

    class Settings(Transform.Settings):
        revision: str | None = Field(
            None,
            description="The model's branch, tag or commit on the Hub. The default is the latest.",
        )

        @pydantic.model_validator(mode="before")
        @classmethod
        def _name_a_folder_by_its_files(cls, values: Any) -> Any:
            """Record a folder's hash, so that a run is repeated when those files change."""
            model = isinstance(values, dict) and not values.get("revision") and values.get("model")
            if model and isinstance(model, str) and (folder := Path(model).expanduser()).is_dir():
                return values | {"revision": folder_revision(folder)}
            return values

    @staticmethod
    @abstractmethod
    def load(model: str, device: torch.device, options: dict[str, Any]) -> Any:
        """The network, ready for `compute`."""

    @abstractmethod
    def compute(self, network: Any, cells: Sequence[Any], positions: Sequence[int]) -> torch.Tensor:
        """(positions, width) for the cells at these positions."""

    @property
    def precision(self) -> str:
        return "float32"

    def pinned(self, cell: Any) -> Fitted:
        """The model's present version, and the width of its vectors, found on this cell."""
        checkpoint = Checkpoint.find(self.settings.model, self.settings.revision)
        return checkpoint._asdict() | {"width": self._vectors(checkpoint, [cell], "").shape[1]}

    def encoded(self, view: View, cells: Sequence[Any], fitted: Fitted) -> View:
        values = np.zeros((0, fitted["width"]), np.float32)
        if len(cells):
            checkpoint = Checkpoint(fitted["model"], fitted["revision"])
            values = self._vectors(checkpoint, cells, f"encoding {view.name}")
        return replace(view, values=values, columns=None, kind="numbers")

    def _vectors(self, checkpoint: Checkpoint, cells: Sequence[Any], title: str) -> np.ndarray:
        cache = Cache(self.name, checkpoint.revision, self.precision)
        keys = list(map(cell_digest, cells))
        found = cache.get(positions := {key: at for at, key in enumerate(keys)})
        if missing := [at for key, at in positions.items() if key not in found]:
            network = loaded(type(self), checkpoint, self.device)
            with progress_bar(title, len(missing)) as advance, torch.inference_mode():
                for start in range(0, len(missing), self.chunk):
                    chunk = missing[start : start + self.chunk]
                    vectors = _unit(self.compute(network, cells, chunk), checkpoint.model)
                    fresh = {keys[at]: x for at, x in zip(chunk, vectors, strict=True)}
                    cache.put(fresh)
                    found |= fresh
                    advance(len(chunk))
        return np.stack([found[key] for key in keys])


def _unit(vectors: torch.Tensor, model: str) -> np.ndarray:
    if not vectors.isfinite().all():
        raise UserError(f"The encoder {model!r} gives vectors that are not finite.")
    return torch.nn.functional.normalize(vectors.float()).cpu().numpy()


@lru_cache(2)
def loaded(encoder: type[Encoder], checkpoint: Checkpoint, device: torch.device) -> Any:
    """The fits of a cross-validation share one network for text and one for images."""
    with checkpoint.loading() as options:
        return encoder.load(checkpoint.model, device, options)
