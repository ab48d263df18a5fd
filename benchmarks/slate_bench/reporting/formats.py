"""The leaderboard as text. In every format, a name stays text."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, get_args

from slate_bench.reporting import cells
from slate_bench.reporting.leaderboard import Leaderboard
from slate_bench.reporting.sweeps import sweeps_of
from slate_bench.results.rows import COLUMNS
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
    rows = (row for board in leaderboard.boards for row in board.rows)
    return [{name: getattr(row, name) for name in COLUMNS} for row in rows]


def _sections(leaderboard: Leaderboard) -> Iterator[cells.Table]:
    for group, own in leaderboard.groups().items():
        if len(own.boards) > 1:
            table = cells.of_group(group, own)
            yield table._replace(title=f"Overall, {table.title}")
    yield from map(cells.of_board, leaderboard.boards)


def _joined(
    leaderboard: Leaderboard, of_table: Callable[[cells.Table], str], of_line: Callable[[str], str]
) -> str:
    """Sweeps come last, where a terminal leaves them in view."""
    parts = [*map(of_table, _sections(leaderboard)), *map(of_line, cells.legend(leaderboard))]
    parts += [of_table(cells.of_sweep(sweep)) for sweep in sweeps_of(leaderboard)]
    return "\n\n".join(parts) + "\n"


def _table(leaderboard: Leaderboard) -> str:
    def text(table: cells.Table) -> str:
        texts = [[cell.text for cell in row] for row in table.rows]
        body = text_table(table.headings, texts, right=[0, *range(2, len(table.headings))])
        return "\n".join([printable(table.title), body, *map(printable, table.notes)])

    return _joined(leaderboard, text, str)


def _markdown(leaderboard: Leaderboard) -> str:
    def escaped(text: str) -> str:
        """Markup, and what GitHub would turn into a link, a mention or an emoji."""
        return re.sub(r"[\\`*_\[\]<>|&~$@]|(?<=www)\.|:(?! )", r"\\\g<0>", printable(text))

    def line(texts: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, texts))} |"

    def text(table: cells.Table) -> str:
        rule = "|--:|:--|" + "--:|" * (len(table.headings) - 2)
        rows = (line([cell.text for cell in row]) for row in table.rows)
        parts = [f"### {escaped(table.title)}", "\n".join([line(table.headings), rule, *rows])]
        return "\n\n".join([*parts, *(f"Note: {escaped(note)}" for note in table.notes)])

    return _joined(leaderboard, text, escaped)


def _csv(leaderboard: Leaderboard) -> str:
    return csv_table(records(leaderboard))


def _json(leaderboard: Leaderboard) -> str:
    return json.dumps(records(leaderboard), indent=2) + "\n"
