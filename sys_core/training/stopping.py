"""Holds back Ctrl-C and a scheduler's signals until the step has ended and its state is saved."""

import signal
import threading
from typing import Any, Self

NAMES = ("SIGINT", "SIGTERM", "SIGUSR2")  # submitit has Slurm send the last before a time limit


class HeldSignals:
    """A signal that comes a second time is not held."""

    def __init__(self) -> None:
        self.waiting: list[int] = []
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in NAMES if hasattr(signal, name)):
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._handlers[number] = signal.signal(number, self._hold)
        return self

    def _hold(self, number: int, _: object) -> None:
        signal.signal(number, self._handlers[number])
        self.waiting.append(number)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        while self.waiting:
            signal.raise_signal(self.waiting.pop(0))

    def deliver(self) -> None:
        """Returns only if their own handlers do."""
        self.__exit__()
        self.__enter__()
