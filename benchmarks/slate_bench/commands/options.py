"""Options that several commands share."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from tyro.conf import arg
from tyro.constructors import PrimitiveConstructorSpec

from slate_bench.errors import UsageError
from slate_env.numerics.checks import real_number
from slate_env.storage.files import writable

_KINDS = {
    ".csv",
    ".dat",
    ".gz",
    ".json",
    ".parquet",
    ".py",
    ".safetensors",
    ".tsv",
    ".txt",
    ".xlsx",
}


def _file(words: list[str]) -> Path:
    if words[0].endswith(("/", os.sep)):  # which Path would drop
        raise ValueError(f"{words[0]} is a folder, and a file is needed")
    return Path(words[0])


OutFile: TypeAlias = Annotated[
    Path, PrimitiveConstructorSpec(1, "FILE", _file, lambda _: True, lambda path: [str(path)])
]


@dataclass(frozen=True, kw_only=True)
class LimitOptions:
    """For a command that learns from a file of logs."""

    repeats: Literal["allow", "ignore"] | None = None
    """Whether an item may stand twice in a slate. By default, if that is usual and pays."""
    candidates: Literal["yes", "no"] | None = None
    """Keep each user to the items shown to them. By default, where users had short lists."""

    def limits(self) -> dict[str, Any]:
        candidates = None if self.candidates is None else self.candidates == "yes"
        return {"repeats": self.repeats, "candidates": candidates}

    def repeats_rule(self, rule: str) -> str:
        """The rule that was used, and why."""
        what, why = {
            "allow": ("An item may be repeated in a slate", "repeats are usual and pay"),
            "ignore": ("A slate's items must differ", "repeats are rare, or not shown to pay"),
        }[rule]
        why = "as you asked" if self.repeats else f"since in these logs {why}"
        return f"{what} (--repeats {rule}), {why}."


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    changes: Annotated[list[str], arg(name="set", metavar="NAME=VALUE")] = field(
        default_factory=list
    )
    """Change a setting of each agent that has it."""
    out: Annotated[Path, arg(metavar="DIR")] = Path("results")
    """The folder for results. Runs that it already holds are not done again."""
    jobs: Annotated[int | None, arg(metavar="N")] = None
    """Runs at a time on this machine, of one thread each. By default, one for each core."""
    scheduler: Annotated[str | None, arg(metavar="ADDRESS")] = None
    """Send the runs to the Dask scheduler at this address, such as tcp://host:8786."""
    device: str = "cpu"
    """Where agents' networks go, such as cuda."""
    timeout: Annotated[float | None, arg(metavar="SECONDS")] = None
    """Record a run as failed if it takes longer."""

    def __post_init__(self) -> None:
        if self.timeout is not None:
            real_number("--timeout", self.timeout, 0.001, 1_000_000)

    def changed_settings(self) -> dict[str, object]:
        from slate_agents.settings import Typed

        return {name: Typed(text) for name, text in assignments("--set", self.changes).items()}


def assignments(option: str, words: list[str]) -> dict[str, str]:
    """Each NAME=VALUE."""
    found = {}
    for word in words:
        name, sign, text = word.partition("=")
        if not sign:
            raise UsageError(f"{option} takes NAME=VALUE, got {word!r}")
        found[name.strip().replace("-", "_")] = text.strip()
    return found


def require_writable(out: Path, suffix: str, *inputs: Path | None) -> None:
    """Before the work, so that neither it, an input nor a file of another kind is lost."""
    real = writable(out)
    if any(path and Path(os.path.realpath(path)) == real for path in inputs):
        raise UsageError(f"{out} is also an input: write to another file")
    if out.suffix.lower() in _KINDS - {suffix}:
        raise UsageError(f"{out} is a name for another kind of file: end it in {suffix}")
