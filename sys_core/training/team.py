"""Under `accelerate launch`, the first process runs the experiment and calls the rest to train.

They decide nothing themselves, so a cache that differs among nodes cannot put them out of step.
Imports torch only if there is a team.
"""

import datetime
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sys_core.errors import UserError

SIZE_VARIABLES = ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
PATIENCE = datetime.timedelta(days=14)
"""The others wait while the first augments and measures."""
SHARED_FAULTS = (UserError, FloatingPointError)
"""Those that every process meets at the same step."""
log = logging.getLogger(__name__)


def size() -> int:
    return max(int(os.environ.get(name) or 1) for name in SIZE_VARIABLES)


@contextmanager
def assembled(asked_device: str) -> Iterator[None]:
    """Only the first process enters. The others train with it, and end when it leaves."""
    if size() == 1:
        yield
        return
    from accelerate import PartialState

    from sys_core import device

    state = PartialState(cpu=device.choose(asked_device).device != "cuda", timeout=PATIENCE)
    if state.num_processes != size():  # on GPUs, accelerate does not know mpirun's ranks
        raise UserError(
            f"accelerate joined {state.num_processes} of {size()} processes. "
            "Start them with `accelerate launch --multi_gpu`."
        )
    if not state.is_main_process:
        logging.getLogger("sys_core").setLevel(logging.WARNING)
        device.reuse_freed_memory()
        while call := _broadcast(None):
            with suppress(*SHARED_FAULTS):
                call()
        state.destroy_process_group()
        raise SystemExit(0)
    try:
        yield
    except Exception:
        _broadcast(None)
        raise
    _broadcast(None)
    state.destroy_process_group()


def together(call: Callable[[], None]) -> None:
    """Runs it in every process."""
    if size() == 1:
        return call()
    _broadcast(call)
    try:
        call()
    except SHARED_FAULTS:
        raise
    except Exception as error:
        log.exception("Training failed while other processes wait in it, so the run ends.")
        raise SystemExit(1) from error


def _broadcast(value: Any) -> Any:
    from accelerate.utils import broadcast_object_list

    return broadcast_object_list([value])[0]
