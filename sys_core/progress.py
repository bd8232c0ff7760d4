"""A progress bar that shows only in a terminal, and only for work that takes a while."""

from collections.abc import Iterable

from tqdm import tqdm


def progress[T](items: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    return tqdm(items, title, total, leave=False, disable=None, delay=1)
