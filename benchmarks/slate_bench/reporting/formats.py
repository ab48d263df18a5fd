"""The leaderboard as text. In every format, a name stays text."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from slate_bench.reporting import cells
from slate_bench.results.leaderboard import Leaderboard
from slate_bench.terminal import csv_table, defused, printable, text_table
from slate_env.numerics.checks import one_of

FormatName: TypeAlias = Literal["table", "markdown", "csv", "json", "html"]


def render(leaderboard: Leaderboard, format_name: FormatName = "table") -> str:
    if format_name == "html":
        from slate_bench.reporting.page import page

        return defused(page(leaderboard))
    writers = {"table": _table, "markdown": _markdown, "csv": _csv, "json": _json}
    return writers[one_of("format", format_name, get_args(FormatName))](leaderboard)


def records(leaderboard: Leaderboard) -> list[dict[str, Any]]:
    """An object for each task and agent."""
    return [
        {
            "task": board.task,
            "agent": row.agent,
            "rank": rank,
            "runs": row.runs,
            "mean": row.mean,
            "ci_low": row.ci_low,
            "ci_high": row.ci_high,
            "optimum": row.average("optimum"),
            "myopic": row.average("myopic"),
            "cumulative_regret": row.cumulative_regret,
            "cumulative_regret_ci_low": row.regret and row.regret.low,
            "cumulative_regret_ci_high": row.regret and row.regret.high,
            "normalised": row.normalised(),
            "model_score": row.average("model_score"),
            "distinct_slates": row.average("distinct_slates"),
            "train_seconds": row.average("train_seconds"),
            "seconds_per_slate": row.average("seconds_per_slate"),
            "next_agent": next_agent,
            "lead": lead and lead.mean,
            "lead_ci_low": lead and lead.low,
            "lead_ci_high": lead and lead.high,
            "lead_significant": lead and lead.excludes_zero,
            "sees_world": row.sees_world,
            "flattered": row.flattered,
            "reference": row.shipped,
            "failed": len(row.failures),
            "failures": row.failures,
            "scores": row.scores,
            "settings": row.run.settings,
        }
        for board in leaderboard.boards
        for rank, row, lead, next_agent in board.places
    ]


class _Section(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[cells.Cell]]
    notes: list[str]


def _sections(leaderboard: Leaderboard) -> Iterator[_Section]:
    for group, own in leaderboard.groups().items():
        if len(own.boards) > 1:
            yield _Section(f"Overall, {cells.overall_title(group, own)}", *cells.overall(own), [])
    for board in leaderboard.boards:
        rows = [cells.cells(place) for place in board.places]
        title = f"{board.task} ({board.definition})"
        yield _Section(title, cells.headings(board), rows, cells.notes(board))


def _table(leaderboard: Leaderboard) -> str:
    parts = []
    for title, headings, rows, notes in _sections(leaderboard):
        texts = [[cell.text for cell in row] for row in rows]
        table = text_table(headings, texts, right=[0, *range(2, len(headings))])
        parts.append("\n".join([printable(title), table, *map(printable, notes)]))
    return "\n\n".join([*parts, *cells.legend(leaderboard)]) + "\n"


def _markdown(leaderboard: Leaderboard) -> str:
    def escaped(text: str) -> str:
        """Markup, and what GitHub would turn into a link, a mention or an emoji."""
        return re.sub(r"[\\`*_\[\]<>|&~$@]|(?<=www)\.|:(?! )", r"\\\g<0>", printable(text))

    def line(texts: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, texts))} |"

    parts = []
    for title, headings, rows, notes in _sections(leaderboard):
        rule = "|--:|:--|" + "--:|" * (len(headings) - 2)
        lines = [line(headings), rule, *(line([cell.text for cell in row]) for row in rows)]
        parts += [f"### {escaped(title)}", "\n".join(lines)]
        parts += [f"Note: {escaped(note)}" for note in notes]
    return "\n\n".join([*parts, *map(escaped, cells.legend(leaderboard))]) + "\n"


def _csv(leaderboard: Leaderboard) -> str:
    return csv_table(records(leaderboard))


def _json(leaderboard: Leaderboard) -> str:
    return json.dumps(records(leaderboard), indent=2) + "\n"
