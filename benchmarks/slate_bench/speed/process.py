"""The time and memory of a program in a process of its own."""

import json
import subprocess
import sys
from typing import Any

_BEFORE = "import json, re, sys, time\nstart, figures = time.perf_counter(), {}\n"
_AFTER = """
figures["seconds"] = time.perf_counter() - start
try:  # getrusage would report the parent's peak, which a new process inherits
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
except OSError:
    peak = float("nan")
print(json.dumps(figures | {"megabytes": peak}))
"""


def in_new_process(program: str, *arguments: str) -> dict[str, Any]:
    """Of the second time that it runs. It may set `start` later, and add to `figures`."""
    command = [sys.executable, "-P", "-c", _BEFORE + program + _AFTER, *arguments]
    figures: dict[str, Any] = json.loads([subprocess.check_output(command) for _ in range(2)][1])
    return figures
