from dataclasses import dataclass
from typing import Literal

from slate_env.checks import real_number


@dataclass(frozen=True)
class Speed:
    """Time the environments beside SARDINE and CartPole, in one run on one thread."""

    seconds: float = 1.5
    """How long each rate is measured for."""
    format: Literal["table", "json"] = "table"
    """json gives the same figures to scripts."""

    def __call__(self) -> int:
        import json

        from slate_bench import speed

        figures = speed.measure(real_number("--seconds", self.seconds, 0.001, 600))
        print(json.dumps(figures, indent=2) if self.format == "json" else speed.table(figures))
        return 0
