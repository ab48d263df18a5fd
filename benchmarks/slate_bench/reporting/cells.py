"""What the tables for people say, in any format."""

from typing import NamedTuple

from slate_bench.reporting.leaderboard import Board, Leaderboard
from slate_bench.reporting.sweeps import Sweep
from slate_bench.results.rows import Row
from slate_bench.tasks.named import describe
from slate_bench.tracks.columns import DASH, Cell, Column, number, significant_number, with_margin


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[Cell]]
    notes: list[str]


def _name(row: Row) -> Cell:
    oracle = f" ({'myopic; ' * (row.myopic is not None)}sees the world)" * row.sees_world
    return Cell(row.agent + oracle + " (flattered)" * row.flattered, row.agent)


_FIRST = [
    Column("#", "The rank, by the mean on shared seeds", lambda row: number(row.rank, ".0f")),
    Column("agent", "Changed settings stand in brackets", _name),
]
_LAST = [
    Column(
        "distinct",
        "Different slates among those scored",
        lambda row: number(row.distinct_slates, ",.0f"),
    ),
    Column(
        "train s",
        "Seconds of training on one thread, embeddings included",
        lambda row: number(row.train_seconds, ".1f"),
    ),
    Column(
        "µs/slate",
        "Time to act",
        lambda row: number(row.seconds_per_slate and row.seconds_per_slate * 1e6),
    ),
    Column(
        "runs",
        "Seeds that finished",
        lambda row: Cell(f"{row.runs}" + f" of {len(row.results)}" * bool(row.failed), row.runs),
    ),
]


def columns(board: Board) -> list[Column]:
    def measured(name: str) -> Column:
        meaning = f"A measure of the track {board.definition.track}"
        return Column(name, meaning, lambda row: significant_number(row.measures.get(name)))

    further = dict.fromkeys(name for row in board.rows for name in row.measures)
    return [*_FIRST, *board.track.columns(board.rows), *map(measured, further), *_LAST]


def of_board(board: Board) -> Table:
    shown = columns(board)
    rows = [[column.cell(row) for column in shown] for row in board.rows]
    title = f"{board.task} ({describe(board.definition)})"
    return Table(title, [column.heading for column in shown], rows, _notes(board))


def of_group(group: str, leaderboard: Leaderboard) -> Table:
    """The ranking by normalised score."""
    tasks, standings = [board.task for board in leaderboard.boards], leaderboard.overall()
    rows = [
        [
            number(standing.rank, ".0f"),
            Cell(standing.agent, standing.agent),
            number(standing.normalised, ".3f"),
            *(number(standing.tasks.get(task), ".3f") for task in tasks),
        ]
        for standing in standings
    ]
    counts = sorted({len(board.shared_seeds) for board in leaderboard.boards})
    seeds = " to ".join(dict.fromkeys(map(str, (counts[0], counts[-1]))))
    scale = f"0 is uniform slates, 1 the {leaderboard.boards[0].track.reference_score}"
    lacking = "; a rank needs every task" * any(standing.rank is None for standing in standings)
    doubts = [
        f"The fit of {board.task} said: {board.rows[0].verdict}"
        for board in leaderboard.boards
        if board.definition.details.get("can_rank") is False
    ]
    title = f"{group} ({scale}; shared seeds: {seeds}{lacking})"
    return Table(title, ["#", "agent", "mean", *tasks], rows, doubts)


def of_sweep(sweep: Sweep) -> Table:
    def cell(row: Row | None) -> Cell:
        if row is None or row.failed or not (found := sweep.measure.of(row)):
            return Cell("failed" if row else DASH)
        spec = sweep.measure.spec(row)
        return Cell(f"{found.mean:z{spec}}{with_margin(found, spec)}", found.mean)

    rows = [[Cell(""), Cell(agent, agent), *map(cell, own)] for agent, own in sweep.series.items()]
    title = f"{sweep.title} ({sweep.measure.heading}, with its 95% interval)"
    return Table(title, ["", "agent", *(f"{sweep.name}={v}" for v in sweep.values)], rows, [])


def meanings(leaderboard: Leaderboard) -> dict[str, str]:
    return {c.heading: c.meaning for board in leaderboard.boards for c in columns(board)}


def legend(leaderboard: Leaderboard) -> list[str]:
    """Of the columns that show leads, if any do."""
    led = [board for board in leaderboard.boards if any(row.next_agent for row in board.rows)]
    marked = {c.heading: c.meaning for board in led for c in columns(board) if "*" in c.meaning}
    return [f"{', '.join(marked)}: {meaning}." for meaning in set(marked.values())]


def _notes(board: Board) -> list[str]:
    """Failed seeds, by cause, and anything else that qualifies the table."""
    lines = [f"The fit of this world said: {said}" for said in [board.rows[0].verdict] if said]
    for row in board.rows:
        for cause in dict.fromkeys((failures := row.failures).values()):
            seeds = [str(seed) for seed in failures if failures[seed] == cause]
            which = f"seed{'s' * (len(seeds) > 1)} {', '.join(seeds)}"
            lines.append(f"{row.agent} is unranked: it failed on {which} ({cause})")
    if any(row.flattered for row in board.rows):
        lines.append("flattered: the planner learns the same kind of model as this world is.")
    shared = board.shared_seeds
    if any(row.rank and row.runs != len(shared) for row in board.rows):
        lines.append(
            "These agents ran different seeds, so compare them by rank and lead, which use the "
            "seeds that neighbours share. run --seeds N adds more."
        )
    return lines + board.track.notes(board.rows)
