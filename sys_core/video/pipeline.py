"""Works on several frames of a video at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

MOST_WORKERS = 4


def side_by_side[T, U](work: Callable[[T], U], items: Iterable[T], backlog: int) -> Iterator[U]:
    """`map`, on threads, with at most `backlog` items begun and not yet taken.

    A frame's operations are too small to share well among cores, so each thread gets one core.
    """
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(min(threads, MOST_WORKERS))
    waiting: deque[Future[U]] = deque()
    torch.set_num_threads(1)
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= backlog:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
