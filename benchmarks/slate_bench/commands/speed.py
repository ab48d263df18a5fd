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
    format: Literal["table", "json"] = "table"
    """json gives the same figures to scripts."""

    def __call__(self) -> int:
        import json

        from slate_bench import speed
        from slate_bench.machine import require_device

        require_device(self.device)
        figures = speed.measure(real_number("--seconds", self.seconds, 0.001, 600), self.device)
        print(json.dumps(figures, indent=2) if self.format == "json" else speed.table(figures))
        return 0
