"""How much a file may declare. All lie well above real use, and are checked before reading."""

import math
from collections.abc import Sequence

from mvplatform.errors import UserError

GIB = 1 << 30
"""The number of bytes in a gibibyte."""
MAX_BYTES = 16 * GIB
"""The most memory that the arrays of one file, or the members of one archive, may take."""
MAX_AXIS = 100_000_000
MAX_COLUMNS = 2_000_000
"""The most columns of a table. Each costs memory, however few rows there are."""
MAX_MEMBERS = 10_000
"""The most files in an archive, or arrays in an .npz file."""


def check_bytes(what: str, size: float, limit: int = MAX_BYTES) -> None:
    """Raise a `UserError` that names `what` if its size in bytes is above the limit."""
    if size > limit:
        raise UserError(
            f"{what} would take {size / GIB:,.1f} GiB, above the limit of {limit / GIB:.1f} GiB."
        )


def check_pairs(who: str, rows: int, limit: int, advice: str) -> None:
    """Refuse more rows than a method that is quadratic in them can take."""
    if rows > limit:
        raise UserError(
            f"{who} compares every pair of rows, so it takes at most {limit:,} rows, and would get "
            f"{rows:,}. {advice}"
        )


def check_shape(what: str, shape: Sequence[int], cell_bytes: int) -> int:
    """Return the bytes of an array of this shape, or raise a `UserError` if it is too large."""
    size = math.prod(shape) * cell_bytes
    declared = f"{what}, declared as {' x '.join(map(str, shape))},"
    check_bytes(declared, size)
    if max(shape, default=0) > MAX_AXIS:
        raise UserError(f"{declared} is above the limit of {MAX_AXIS:,} rows or columns.")
    return size


def check_columns(count: int) -> None:
    """Raise a `UserError` if a table has more columns than a reader may load."""
    if count > MAX_COLUMNS:
        raise UserError(f"It has more columns than the limit of {MAX_COLUMNS:,}.")


def check_members(count: int) -> None:
    """Raise a `UserError` if a file has more members than a reader may load."""
    if count > MAX_MEMBERS:
        raise UserError(f"It has more members than the limit of {MAX_MEMBERS:,}.")
