"""Plain text for standard output and standard error."""

import csv
import functools
import io
import json
import math
import re
import sys
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any


def printable(text: str) -> str:
    """Text that cannot steer a terminal, or break a line."""
    return (
        text
        if text.isprintable()
        else "".join(char if char.isprintable() else " " for char in text)
    )


def defused(text: str) -> str:
    """Lines whose control characters are spelled out as JSON spells them, such as \\u001b."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text)


def decimals_for(value: float, fewest: int = 2) -> int:
    """Enough to show three significant digits of it."""
    usable = value and math.isfinite(value)
    return min(max(2 - math.floor(math.log10(abs(value))), fewest), 12) if usable else fewest


def significant(value: float, fewest: int = 2) -> str:
    return f"{value:z,.{decimals_for(value, fewest)}f}"


def say(line: str) -> None:
    """Progress and remarks go to standard error, and leave standard output to the results."""
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share of the work that was just done."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        yield functools.partial(bars.advance, bars.add_task(title, total=1))


def text_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], right: Container[int] = ()
) -> str:
    """Columns that never wrap. Those numbered in `right` align right."""
    from rich.cells import cell_len

    lines = [[printable(text) for text in line] for line in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(text: str, column: int) -> str:
        gap = " " * (widths[column] - cell_len(text))
        return gap + text if column in right else text + gap

    top, *rest = ("  ".join(map(padded, line, range(len(line)))).rstrip() for line in lines)
    return "\n".join([top, "─" * (sum(widths) + 2 * len(widths) - 2), *rest])


def csv_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Under the first row's keys. A dict is written as JSON."""

    def cell(value: Any) -> Any:
        if isinstance(value, dict):
            return json.dumps(value)
        # A spreadsheet would run text that starts like a formula. A negative id is none.
        is_formula = isinstance(value, str) and re.match(r"(?!-\d+\Z)\s*[=+\-@]|[\t\r]", value)
        return f"'{value}" if is_formula else value

    writer = csv.writer(out := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([list(rows[0]), *([cell(value) for value in row.values()] for row in rows)])
    return defused(out.getvalue())
