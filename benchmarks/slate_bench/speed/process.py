"""The time and memory of a process."""

import json
import math
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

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
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()


def in_new_process(program: str, *arguments: str, times: int = 2) -> dict[str, Any]:
    """Of the last time that it runs. It may set `start` later, and add to `figures`."""
    command = [sys.executable, "-P", "-c", _BEFORE + program + _AFTER, *arguments]
    outputs = [subprocess.check_output(command) for _ in range(times)]
    figures: dict[str, Any] = json.loads(outputs[-1].splitlines()[-1])
    return figures
