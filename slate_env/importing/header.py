"""Where a text table's header is, and what separates its cells."""

import csv
import io
import itertools
import re
from pathlib import Path

from slate_env.importing.columns import Roles
from slate_env.lazy import naming_the_extra

_HEAD_LINES = 30  # the header must be within this many lines that hold anything


def find_header(
    lines: list[str], name: str, roles: Roles, scratch: Path
) -> tuple[int, str, list[str], int]:
    """The first line that names the needed columns, or else the one that names most of them.

    Returns its number, its separator, its cells, and the number of lines before the first row.
    """
    tried: list[tuple[int, str, list[str], int]] = []
    filled = ((number, line) for number, line in enumerate(lines, 1) if re.search(r"\w", line))
    head = list(itertools.islice(filled, _HEAD_LINES))
    for number, line in head:
        for sample in (lines[number - 1 : number], lines[number - 1 : number + 3]):
            separator = _sniffed_separator(sample, scratch)
            cells = _cells(line, separator)
            if not tried and len(cells) == len(roles.headerless) and _is_yoochoose(cells):
                return number, separator, list(roles.headerless), number - 1
            if not roles.missing(cells):
                return number, separator, cells, number
            tried.append((number, separator, cells, number))
    if not tried:
        raise ValueError(f"{name} is empty")
    # Spaces come last, and only where the next line agrees, since a title has them too.
    for (number, line), (_, below) in itertools.pairwise(head):
        cells = _cells(line.rstrip(), " ")
        is_spaced = all(cells) and not re.search(r"[,;|\t]", line)
        if is_spaced and len(cells) == len(_cells(below.rstrip(), " ")):
            tried.append((number, " ", cells, number))
    return min(tried, key=lambda line: (len(roles.missing(line[2])), len(line[2]) < 2))


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(line), delimiter=separator))


def _is_yoochoose(cells: list[str]) -> bool:
    return bool(re.fullmatch(r"\d+\|[^|]*\d:\d\d[^|]*\|\d+", "|".join(cells[:3])))


def _sniffed_separator(lines: list[str], scratch: Path) -> str:
    """Of a line or a few, as a title or a faulty row misleads the sniffer about a longer sample."""
    with naming_the_extra():
        import duckdb

    scratch.write_text("".join(f"{line.rstrip()}\n" for line in lines), encoding="utf-8")
    query = "select Delimiter from sniff_csv(?, all_varchar=true, ignore_errors=true)"
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        try:
            return str(database.execute(query, [str(scratch)]).fetchall()[0][0])
        except duckdb.Error:
            return ","
