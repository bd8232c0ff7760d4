"""The error that users can mend, and the wording that helps them to."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or config. The command prints the message as one line and exits with 2."""


@contextmanager
def about(*places: object) -> Iterator[None]:
    """Puts the file, row or key before the message of a UserError; empty places are left out."""
    try:
        yield
    except UserError as error:
        place = ", ".join(map(str, filter(None, places)))
        raise UserError(f"{place}: {error}" if place else str(error)) from error


def cause_of(error: BaseException) -> str:
    """An error that nobody foresaw, on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence naming the valid name nearest to `name`, or all of them if none is near."""
    choices = sorted(valid)
    if nearest := difflib.get_close_matches(str(name), choices, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There is nothing to choose from."
