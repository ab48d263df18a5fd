from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tyro.conf import Positional, arg

from slate_bench.commands.options import LimitOptions

if TYPE_CHECKING:
    from slate_agents.planner.recommending import Recommendation
    from slate_env import Logs

_NAMED = 2  # users in a row of the table
_DOUBT = "\n\n?: the logs do not show that this slate does better than the logged ones."


@dataclass(frozen=True, kw_only=True)
class Recommend(LimitOptions):
    """Print the best slate for each user of some logs, with its estimated responses."""

    logs: Annotated[Positional[Path], arg(metavar="LOGS")]
    """What import-slates, import-sessions or Logs.save wrote."""
    features: Annotated[Path | None, arg(metavar="FILE")] = None
    """Use the vectors that embed wrote."""
    seed: Annotated[int, arg(metavar="N")] = 0
    """Fixes the held-out visits and the search."""
    format: Literal["table", "json", "csv"] = "table"
    """json and csv give every user, with slate, estimate, ci_low and ci_high."""

    def __call__(self) -> int:
        import json

        from slate_bench.instances import features_for
        from slate_bench.repeatable import repeatable
        from slate_bench.terminal import csv_table
        from slate_env import Logs

        logs = Logs.load(self.logs)
        features = None if self.features is None else features_for(logs, self.features)
        from slate_agents.planner.recommending import recommend

        with repeatable(0):
            found = recommend(logs, **self.limits(), item_features=features, seed=self.seed)
        if self.format == "json":
            print(json.dumps([each._asdict() for each in found], indent=2, ensure_ascii=False))
        elif self.format == "csv":
            print(csv_table([_flat(each) for each in found]), end="")
        else:
            print(_table(found, logs))
        return 0


def _flat(found: "Recommendation") -> dict[str, Any]:
    row = found._asdict()
    slate = row.pop("slate")
    return row | {f"item_{position}": item for position, item in enumerate(slate, 1)}


def _table(found: "list[Recommendation]", logs: "Logs") -> str:
    """Users who get the same answer share a row."""
    import numpy as np

    from slate_bench.terminal import text_table

    answers: dict[tuple[Any, ...], list[int]] = {}
    for user, (_, slate, *figures) in enumerate(found):
        answers.setdefault((", ".join(map(str, slate)), *figures), []).append(user)
    shown, responses = (np.bincount(logs.users, x, len(found)) for x in (None, logs.clicks.sum(1)))
    rows, doubtful = [], False
    for (slate, mean, low, high), users in answers.items():
        who = ", ".join(str(found[user].user) or "(none)" for user in users[:_NAMED])
        who += f" and {len(users) - _NAMED:,} more" * (len(users) > _NAMED)
        who = "all" if logs.n_users == 1 and logs.user_ids is None else who
        logged = responses[users].sum() / count if (count := shown[users].sum()) else None
        mark = "?" if logged is not None and low <= logged else ""
        doubtful |= bool(mark)
        as_logged = "–" if logged is None else f"{logged:.3g}"
        rows.append((who, f"{mark}{mean:g}", f"{low:g} to {high:g}", as_logged, slate))
    headings = "users", "responses", "95% interval", "as logged", "slate"
    return text_table(headings, rows, right=(1, 2, 3)) + _DOUBT * doubtful
