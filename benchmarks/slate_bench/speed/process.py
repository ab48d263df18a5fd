"""The time and memory of a process."""

import ctypes
import gc
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

_BEFORE = "import json, sys, time\nstart, figures = time.perf_counter(), {}\n"
_AFTER = """
figures["seconds"] = time.perf_counter() - start
from slate_bench.speed.process import peak_megabytes
print("\\n" + json.dumps(figures | {"megabytes": peak_megabytes()}))
"""


def peak_megabytes() -> float:
    """Of this process, on Linux. getrusage would report its parent's, which a process inherits."""
    with suppress(OSError):
        return (
            int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 976.5625
        )
    return math.nan


def forget_peak() -> float:
    """Start the peak again from the memory that is in use, and return that."""
    gc.collect()
    with suppress(OSError, AttributeError, TypeError):  # off Linux, or without glibc
        ctypes.CDLL(None).malloc_trim(0)  # or freed memory would hide the next peak
        Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()


@contextmanager
def empty_cache() -> Iterator[None]:
    """So that timings include what an earlier run would have saved them."""
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, SLATE_ENV_CACHE=cache):
        yield


def in_new_process(program: str, *arguments: str, times: int = 2) -> dict[str, Any]:
    """Of the last time that it runs. It may set `start` later, and add to `figures`."""
    command = [sys.executable, "-P", "-c", _BEFORE + program + _AFTER, *arguments]
    outputs = [subprocess.check_output(command) for _ in range(times)]
    figures: dict[str, Any] = json.loads(outputs[-1].splitlines()[-1])
    return figures
