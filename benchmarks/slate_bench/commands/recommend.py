from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tyro.conf import Positional, arg

from slate_bench.commands.options import LimitOptions

if TYPE_CHECKING:
    from slate_agents.planner.recommending import Recommendation
    from slate_env import Logs

_NAMED = 2  # users in a row of the table
_DRIFT = (
    "\nThe click rate drifts from row to row, and the logs have no times. Estimates are for the "
    "last rows, and intervals cover the first too. To narrow them, import the times."
)
_DOUBT = "\n\n?: the logs do not show that this slate does better than the logged ones."


@dataclass(frozen=True, kw_only=True)
class Recommend(LimitOptions):
    """Print the best slate for each user of some logs, with its estimated responses."""

    logs: Annotated[Positional[Path], arg(metavar="LOGS")]
    """What import-slates, import-sessions or Logs.save wrote."""
    features: Annotated[Path | None, arg(metavar="FILE")] = None
    """Use the vectors that embed wrote."""
    exclude: Annotated[list[str], arg(metavar="ITEM")] = field(default_factory=list)
    """The id of an item that no slate may hold, or @FILE with one on each line."""
    among: Annotated[list[str], arg(metavar="ITEM")] = field(default_factory=list)
    """Choose only among these items, given in the same way."""
    seed: Annotated[int, arg(metavar="N")] = 0
    """Fixes the held-out visits and the search."""
    format: Literal["table", "json", "csv"] = "table"
    """json and csv give every user, with slate, estimate, ci_low, ci_high, as_logged and better."""

    def __call__(self) -> int:
        import json

        from slate_bench.evaluation.repeatable import repeatable
        from slate_bench.tasks.fitted import features_for
        from slate_bench.terminal import csv_table, defused, say
        from slate_env import Logs
        from slate_env.logs.limits import repeats_of

        among, exclude = _ids(self.among) if self.among else None, _ids(self.exclude)
        logs = Logs.load(self.logs)
        features = None if self.features is None else features_for(logs, self.features)
        from slate_agents.planner.drift import drifts_along_rows
        from slate_agents.planner.recommending import recommend

        limits = self.limits()
        limits["repeats"] = self.repeats or repeats_of(logs)
        with repeatable(0):
            found = recommend(
                logs, **limits, item_features=features, among=among, exclude=exclude, seed=self.seed
            )
        rule = self.repeats_rule(limits["repeats"]) + _DRIFT * drifts_along_rows(logs)
        if self.format == "table":
            print(_table(found, logs), rule, sep="\n\n")
            return 0
        if self.format == "json":
            rows = [each._asdict() for each in found]
            print(defused(json.dumps(rows, indent=2, ensure_ascii=False)))
        else:
            print(csv_table([_flat(each) for each in found]), end="")
        say(rule)
        return 0


def _ids(words: list[str]) -> list[str]:
    ids = []
    for word in words:
        lines = (
            Path(word[1:]).read_text("utf-8-sig").splitlines() if word.startswith("@") else [word]
        )
        ids += [line for line in lines if line.strip()]
    return ids


def _flat(found: "Recommendation") -> dict[str, Any]:
    row = found._asdict()
    slate = row.pop("slate")
    return row | {f"item_{position}": item for position, item in enumerate(slate, 1)}


def _table(found: "list[Recommendation]", logs: "Logs") -> str:
    """Users who get the same answer share a row."""
    import numpy as np

    from slate_bench.terminal import text_table

    answers: dict[tuple[Any, ...], list[int]] = {}
    for user, own in enumerate(found):
        answers.setdefault((", ".join(map(str, own.slate)), *own[2:], own.better), []).append(user)
    shown, responses = (np.bincount(logs.users, x, len(found)) for x in (None, logs.clicks.sum(1)))
    rows, doubtful = [], False
    for (slate, mean, low, high, better), users in answers.items():
        who = ", ".join(str(found[user].user) or "(none)" for user in users[:_NAMED])
        who += f" and {len(users) - _NAMED:,} more" * (len(users) > _NAMED)
        who = "all" if logs.n_users == 1 and logs.user_ids is None else who
        logged = responses[users].sum() / count if (count := shown[users].sum()) else None
        mark = "" if better else "?"
        doubtful |= bool(mark)
        as_logged = "–" if logged is None else f"{logged:.3g}"
        rows.append((who, f"{mark}{mean:g}", f"{low:g} to {high:g}", as_logged, slate))
    headings = "users", "responses", "95% interval", "as logged", "slate"
    return text_table(headings, rows, right=(1, 2, 3)) + _DOUBT * doubtful
