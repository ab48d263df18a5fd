from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from tyro.conf import Positional, arg

from slate_env.numerics.checks import real_number


@dataclass(frozen=True)
class Speed:
    """Time slate-env beside its peers, or at sizes from tiny to huge."""

    part: Positional[Literal["peers", "scale", "environments", "agents", "commands"]] = "peers"
    """peers: steps beside SARDINE and CartPole. scale: importing and retrieval beside Polars and
    faiss. The other three time all of their kind at each size, and take 3 to 7 minutes each."""
    only: Annotated[list[str], arg(metavar="TEXT")] = field(default_factory=list)
    """In those three, keep the rows or the sizes whose names hold this, such as ppo or "k = 32"."""
    seconds: float = 0.3
    """How long a rate is measured for. peers takes the median of five such turns."""
    share: float = 1.0
    """Of the 33 million clicks and 2 million items of scale."""
    device: str = "cpu"
    """Where agents train, such as cuda."""
    format: Literal["table", "json"] = "table"
    """json gives the same figures to scripts."""

    def __post_init__(self) -> None:
        real_number("--seconds", self.seconds, 0.0001, 600)
        real_number("--share", self.share, 0.001, 2)

    def __call__(self) -> int:
        import json

        from slate_bench.evaluation.repeatable import repeatable
        from slate_bench.execution.machine import require_device
        from slate_bench.speed import agents, commands, environments, peers, scale, sizes

        require_device(self.device)
        clicks, items = round(33_000_000 * self.share), round(2_000_000 * self.share)
        parts: dict[str, Any] = {
            "peers": (lambda: peers.measure(self.seconds, self.device), peers.table),
            "scale": (lambda: scale.measure(clicks, items), scale.table),
            "environments": (lambda: environments.measure(self.seconds, self.only), sizes.table),
            "agents": (lambda: agents.measure(self.seconds, self.only, self.device), sizes.table),
            "commands": (lambda: commands.measure(self.only), sizes.table),
        }
        measure, table = parts[self.part]
        with repeatable(0):
            figures = measure()
        print(json.dumps(figures, indent=2) if self.format == "json" else table(figures))
        return 0
