"""The clock that agents are timed by."""

import time

from numba.core import event

event.register("numba:compile", _compiling := event.TimingListener())


def now() -> float:
    """Seconds. It stands still while Numba compiles, which only a machine's first run does."""
    return time.perf_counter() - (float(_compiling.duration) if _compiling.done else 0.0)
