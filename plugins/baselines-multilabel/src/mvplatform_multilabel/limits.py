"""The largest problems that these methods take. Each is checked before anything is allocated."""

from mvplatform import UserError

MAX_ROWS = 20_000
MAX_LABELS = 5_000


def check_labels(name: str, labels: int) -> None:
    if labels > MAX_LABELS:
        raise UserError(
            f"{name} forms a matrix of labels x labels, so it takes at most {MAX_LABELS:,} "
            f"labels, and this data has {labels:,}."
        )
