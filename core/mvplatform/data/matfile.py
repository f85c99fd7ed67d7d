"""The variables of a MATLAB file."""

from pathlib import Path
from typing import Any

from mvplatform.errors import UserError


def read_mat(path: Path) -> dict[str, Any]:
    import pymatreader

    try:
        return {k: v for k, v in pymatreader.read_mat(path).items() if not k.startswith("__")}
    except Exception as error:
        raise UserError(f"{path} is damaged, or is not a MATLAB file: {error}") from error
