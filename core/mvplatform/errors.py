"""The errors that reach a user as one message, with no traceback."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in a recipe, a file or an option. The command exits with 2."""


class RunError(RuntimeError):
    """A run that started and could not finish, such as a diverged loss. It exits with 1."""


def choices(given: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid name, and all of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(given, names, n=1)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}Choices: {', '.join(names) or 'none'}."
