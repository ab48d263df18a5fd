"""The hardware and the package versions that a result was measured with."""

import functools
import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from slate_bench.errors import UsageError

_PACKAGES = ("slate-env", "gymnasium", "numba", "numpy", "torch")


@functools.cache
def describe_machine(device: str = "cpu") -> dict[str, str]:
    facts = {"cpu": _processor(), "system": platform.system(), "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    if device.startswith("cuda"):
        import torch

        facts["gpu"] = torch.cuda.get_device_name(device)
    return facts


def require_device(device: str) -> None:
    if device == "cpu":
        return
    import torch

    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"the device {device!r} cannot be used: {cause}") from None


def _processor() -> str:
    with suppress(OSError, KeyError):  # on Linux, `platform` does not name the model
        facts = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
        return "{model name} (family {cpu family}, model {model})".format_map(facts)
    return platform.processor() or platform.machine()
