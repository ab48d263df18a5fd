"""The options of every command that starts runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from slate_bench.errors import UsageError
from slate_env.checks import real_number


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

        for change in self.changes:
            if "=" not in change:
                raise UsageError(f"--set takes NAME=VALUE, got {change!r}")
        pairs = (change.split("=", 1) for change in self.changes)
        return {name.strip().replace("-", "_"): Typed(text.strip()) for name, text in pairs}
