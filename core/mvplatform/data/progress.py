"""A progress bar for long work on data, such as encoding images."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], object]
Bar = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def plain_bar(title: str, total: int) -> Iterator[Advance]:
    from tqdm import tqdm

    interval = 0.25 if sys.stderr.isatty() else 30  # A log file keeps every redrawing.
    with tqdm(desc=title, total=total, mininterval=interval, maxinterval=60) as bar:
        yield bar.update


current_bar: ContextVar[Bar] = ContextVar("bar", default=plain_bar)
"""What shows a progress bar. `mvp run` replaces it, so that the bar joins its own."""


def progress_bar(title: str, total: int) -> AbstractContextManager[Advance]:
    """Shows a bar on standard error, and gives the function that advances it by some items."""
    return current_bar.get()(title, total) if total > 1 else nullcontext(lambda count: None)
