from dataclasses import dataclass
from typing import Literal

from slate_env.checks import real_number


@dataclass(frozen=True)
class Speed:
    """Time the environments and List-CVAE beside SARDINE and CartPole, on one thread."""

    seconds: float = 1.5
    """How long each rate is measured for."""
    device: str = "cpu"
    """Where the agent trains, such as cuda."""
    scale: float | None = None
    """Time importing and retrieval instead. At 1, that is 33 million clicks and 2 million items."""
    format: Literal["table", "json"] = "table"
    """json gives the same figures to scripts."""

    def __call__(self) -> int:
        import json

        from slate_bench.machine import require_device
        from slate_bench.speed import rates, scale

        require_device(self.device)
        if self.scale is None:
            figures = rates.measure(real_number("--seconds", self.seconds, 0.001, 600), self.device)
        else:
            share = real_number("--scale", self.scale, 0.001, 2)
            figures = scale.measure(round(33_000_000 * share), round(2_000_000 * share))
        table = rates.table if self.scale is None else scale.table
        print(json.dumps(figures, indent=2) if self.format == "json" else table(figures))
        return 0
