"""A progress bar that shows only in a terminal, and only for work that takes a while."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    return tqdm(items, title, total, leave=False, disable=None, delay=1)
