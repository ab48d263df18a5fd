from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from slate_bench.commands.options import LimitOptions


@dataclass(frozen=True, kw_only=True)
class Recommend(LimitOptions):
    """Print the best slate for each user of some logs, with its estimated responses."""

    logs: Annotated[Positional[Path], arg(metavar="LOGS")]
    """What import-slates, import-sessions or Logs.save wrote."""
    features: Annotated[Path | None, arg(metavar="FILE")] = None
    """Use the vectors that embed wrote."""
    seed: Annotated[int, arg(metavar="N")] = 0
    """Fixes the held-out visits and the search."""
    format: Literal["table", "json"] = "table"
    """json gives objects with user, slate, estimate, ci_low and ci_high."""

    def __call__(self) -> int:
        import json

        from slate_bench.instances import features_for
        from slate_bench.running.single import repeatable
        from slate_bench.terminal import text_table
        from slate_env import Logs

        logs = Logs.load(self.logs)
        features = None if self.features is None else features_for(logs, self.features)
        from slate_agents.planner.recommending import recommend

        with repeatable(0):
            found = recommend(logs, **self.limits(), item_features=features, seed=self.seed)
        if self.format == "json":
            print(json.dumps([each._asdict() for each in found], indent=2, ensure_ascii=False))
            return 0
        rows = [
            (str(user), f"{mean:g}", f"{low:g} to {high:g}", ", ".join(map(str, slate)))
            for user, slate, mean, low, high in found
        ]
        print(text_table(("user", "responses", "95% interval", "slate"), rows, right=(1, 2)))
        print(f"\nThe logged slates got {logs.clicks.sum() / len(logs):.3g} responses each.")
        return 0
