"""One exact version of a model, on the Hugging Face Hub or in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
import xxhash

from mvplatform import UserError
from mvplatform.data import cell_digest

_OF_FOLDER = "files-"


class Checkpoint(NamedTuple):
    model: str
    """A name on the Hub, or the absolute path of a folder."""
    revision: str
    """A commit on the Hub, or a hash of the folder's files."""

    @classmethod
    def find(cls, model: str, revision: str | None) -> "Checkpoint":
        """What a name and a branch, tag or commit stand for now."""
        if (folder := Path(model).expanduser()).is_dir():
            return cls(str(folder.resolve()), folder_revision(folder))
        return cls(model, _commit(model, revision))

    @contextmanager
    def loading(self) -> Iterator[dict[str, Any]]:
        """Gives the options that load this version and run none of its own code."""
        from transformers.utils import logging

        is_folder = self.revision.startswith(_OF_FOLDER)
        if is_folder and folder_revision(Path(self.model)) != self.revision:
            raise UserError(
                f"The encoder's folder {self.model} has changed since the model was "
                "fitted. Put its files back, or fit the model again."
            )
        showed_bars = logging.is_progress_bar_enabled()
        logging.disable_progress_bar()
        # Loading may draw random weights first, and must not move the run's own stream.
        try:
            with _explained(self.model), torch.random.fork_rng([]):
                yield {"revision": None if is_folder else self.revision, "trust_remote_code": False}
        finally:
            if showed_bars:
                logging.enable_progress_bar()


def folder_revision(folder: Path) -> str:
    """A hash of a model's files. Any other folder may be huge, and is not read."""
    if not any((folder / name).is_file() for name in ("config.json", "modules.json")):
        raise UserError(f"The encoder's folder {folder} is gone, or holds no config.json.")
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    digest = xxhash.xxh3_128()
    for name in (x for x in names if not any(part.startswith(".") for part in x.parts)):
        digest.update(name.as_posix().encode() + cell_digest(folder / name))
    return _OF_FOLDER + digest.hexdigest()


@cache
def _commit(model: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download

    with _explained(model):
        return Path(hf_hub_download(model, "config.json", revision=revision)).parent.name


@contextmanager
def _explained(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each library, and each kind of damage, has errors of its own.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        if "trust_remote_code" in str(error):
            advice = "It needs code of its own, which is never run. Choose another model."
        elif Path(model).is_absolute():
            advice = f"{cause}. The folder should hold what `save_pretrained` writes."
        else:
            advice = (
                f"{cause}. Check the name. Without access to the Hub, run `hf download {model} "
                "--local-dir FOLDER` on another machine, and give that folder as the model."
            )
        raise UserError(f"Cannot load the encoder {model!r}. {advice}") from error
