"""Plain text for a terminal."""

import functools
import io
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text


def printable(text: str) -> str:
    """Text that cannot steer a terminal, or break a line."""
    return "".join(char if char.isprintable() else " " for char in text)


def say(line: str) -> None:
    """Progress and remarks go to standard error, and leave standard output to the results."""
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share of the work that was just done."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        yield functools.partial(bars.advance, bars.add_task(title, total=1))


def text_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], right: Container[int] = ()
) -> str:
    """Columns that never wrap. Those numbered in `right` align right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="right" if index in right else "left")
    for row in rows:
        table.add_row(*(Text(printable(text)) for text in row))
    Console(
        file=(out := io.StringIO()), width=10_000, force_jupyter=False, color_system=None
    ).print(table)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())
