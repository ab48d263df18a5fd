"""What the tables for people say, in any format."""

import math
from typing import NamedTuple

from slate_bench.results.leaderboard import Board, Leaderboard, Place
from slate_bench.results.rows import Estimate
from slate_bench.terminal import decimals_for

HEADINGS = {
    "#": "The rank, by mean score on shared seeds",
    "agent": "Changed settings stand in brackets",
    "score": "The expected reward of a slate under the true world",
    "95% interval": "Student's t over seeds",
    "regret": "The optimum minus the score",
    "lead": "The paired difference to the next agent, with its 95% interval",
    "distinct": "Different slates among those scored",
    "train s": "Seconds of training on one thread, embeddings included",
    "µs/slate": "Time to act",
    "runs": "Seeds that finished",
}
ONLINE_HEADINGS = {
    "cumulative regret": "Summed over the budget, in expected reward. It ranks online agents",
    "its interval": "95%, by Student's t over seeds",
    "regret saved": "The paired difference to the next agent, with its 95% interval",
    "final score": "The score of the policy that the agent ends with",
}
SESSION_HEADINGS = {
    "return": "The expected clicks of a whole episode",
    "over myopic": "The paired difference to the myopic oracle, with its 95% interval",
}
MEANINGS = HEADINGS | ONLINE_HEADINGS | SESSION_HEADINGS
_LEAD = "over the next agent on shared seeds, ± 95%; * marks a significant one."
DASH = "–"


class Cell(NamedTuple):
    text: str
    value: float | str | None = None  # what it sorts by


def number(value: float | None, spec: str = ".2f") -> Cell:
    return Cell(DASH if value is None else format(value, f"z{spec}"), value)


def headings(board: Board) -> list[str]:
    usual = list(HEADINGS)
    if board.definition.by_regret:
        usual[2:6] = ONLINE_HEADINGS
    elif board.definition.track == "session":
        usual[2], usual[4] = SESSION_HEADINGS
    return usual


def cells(place: Place) -> list[Cell]:
    """A row of a task's table, under its `headings`."""
    row = place.row
    optimum, per_slate = row.average("optimum"), row.average("seconds_per_slate")
    session = row.run.definition.track == "session"
    if not row.run.definition.by_regret:
        spec = f".{decimals_for(row.mean or 0)}f"
        gap = number(None if optimum is None or row.mean is None else optimum - row.mean, spec)
        if session and not row.sees_world:
            gap = _lead(row.difference([s.score - s.yardstick for s in row.by_seed.values()]), spec)
        main = [*_with_interval(row.score, spec), gap, _lead(place.lead, spec)]
    else:
        spec = f",.{decimals_for(round(row.cumulative_regret or 0, 4), 0)}f"
        main = [
            *_with_interval(row.regret, spec),
            _lead(place.lead, spec),
            number(row.mean, f".{decimals_for(row.mean or 0, 3)}f"),
        ]
    failed = f" of {len(row.results)}" if row.failures else ""
    mark = (
        f" ({'myopic; ' * session}sees the world)" * row.sees_world + " (flattered)" * row.flattered
    )
    return [
        number(place.rank, ".0f"),
        Cell(row.agent + mark, row.agent),
        *main,
        number(row.average("distinct_slates"), ",.0f"),
        number(row.average("train_seconds"), ".1f"),
        number(per_slate and per_slate * 1e6),
        Cell(f"{row.runs}{failed}", row.runs),
    ]


def notes(board: Board) -> list[str]:
    """Failed seeds, by cause, and anything else that qualifies the table."""
    lines = []
    for place in board.places:
        failures = place.row.failures
        for cause in dict.fromkeys(failures.values()):
            seeds = [str(seed) for seed in failures if failures[seed] == cause]
            which = f"seed{'s' * (len(seeds) > 1)} {', '.join(seeds)}"
            lines.append(f"{place.row.agent} is unranked: it failed on {which} ({cause})")
    if any(place.row.flattered for place in board.places):
        lines.append("flattered: the planner learns the same kind of model as this world is.")
    shared = board.shared_seeds
    if any(place.rank and place.row.runs != len(shared) for place in board.places):
        lines.append(
            "These agents ran different seeds, so compare them by rank and lead, which use the "
            "seeds that neighbours share. run --seeds N adds more."
        )
    if board.definition.track == "session":
        lines.append(
            "The optimum is unknown. The oracle is myopic: it shows the slate with the most clicks "
            "in this step, and an agent that plans ahead can beat it."
        )
    elif not board.optimum_exact:
        lines.append("The optimum is the best slate that search found; a better one may exist.")
    return lines


def legend(leaderboard: Leaderboard) -> list[str]:
    """Of the columns that show leads, if any do."""
    led = (board for board in leaderboard.boards if any(place.lead for place in board.places))
    names = dict.fromkeys("regret saved" if b.definition.by_regret else "lead" for b in led)
    return [f"{', '.join(names)}: {_LEAD}"] if names else []


def overall_title(group: str, leaderboard: Leaderboard) -> str:
    best = "myopic oracle" if group == "session" else "optimum"
    lacking = any(standing.rank is None for standing in leaderboard.overall())
    counts = sorted({len(board.shared_seeds) for board in leaderboard.boards})
    seeds = " to ".join(dict.fromkeys(map(str, (counts[0], counts[-1]))))
    scale = f"0 is uniform slates, 1 the {best}; shared seeds: {seeds}"
    return f"{group} ({scale}{'; a rank needs every task' * lacking})"


def overall(leaderboard: Leaderboard) -> tuple[list[str], list[list[Cell]]]:
    """The headings and rows of the ranking by normalised score."""
    tasks = [board.task for board in leaderboard.boards]
    rows = [
        [
            number(standing.rank, ".0f"),
            Cell(standing.agent, standing.agent),
            number(standing.normalised, ".3f"),
            *(number(standing.tasks.get(task), ".3f") for task in tasks),
        ]
        for standing in leaderboard.overall()
    ]
    return ["#", "agent", "mean", *tasks], rows


def _with_interval(found: Estimate | None, spec: str) -> tuple[Cell, Cell]:
    if found is None or found.low is None or found.high is None:
        return number(found and found.mean, spec), Cell(DASH)
    return number(found.mean, spec), Cell(f"{found.low:z{spec}} to {found.high:z{spec}}", found.low)


def _lead(lead: Estimate | None, spec: str) -> Cell:
    if lead is None:
        return Cell(DASH)
    if lead.excludes_zero and not float(format(lead.mean, spec).replace(",", "")):
        spec = ".1g"
    margin = ""
    if lead.low is not None and lead.high is not None:
        margin = f" ±{lead.high - lead.mean:{spec}}"
        if not math.isclose(lead.high - lead.mean, lead.mean - lead.low, abs_tol=1e-9):  # it is cut
            margin = f" ({lead.low:z{spec}} to {lead.high:z{spec}})"
    return Cell(f"{lead.mean:+z{spec}}{margin}{'*' if lead.excludes_zero else ''}", lead.mean)
