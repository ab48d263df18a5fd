"""What the commands that read a user's table share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from tyro.conf import Positional, arg

if TYPE_CHECKING:
    from slate_env.importing.reading import Reading
    from slate_env.importing.table import Account

Column: TypeAlias = Annotated[str | None, arg(metavar="COLUMN")]


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Usual column names are found in any letter case. An empty name leaves a column out."""

    item: Column = None
    """The column of item ids, where it has no usual name."""
    session: Column = None
    """The column of visit ids."""
    encoding: str = "utf-8"
    """Of a text file, such as cp1252 or utf-16."""
    spaces: Literal["trim", "keep"] | None = None
    """What to do with spaces around ids. By default they are kept, unless that is ambiguous."""
    quotes: Literal["yes", "no"] | None = None
    """Say no where quotes are plain text, and never enclose a cell."""

    def reading(self) -> "Reading":
        from slate_env.importing.reading import Reading

        given = {f.name: getattr(self, f.name) for f in fields(self) if f.type == Column}
        columns = {role: name for role, name in given.items() if name is not None}
        quotes = None if self.quotes is None else self.quotes == "yes"
        dates, ties = getattr(self, "dates", None), getattr(self, "ties", None)
        return Reading(columns, self.encoding, dates, self.spaces, quotes, ties)


@dataclass(frozen=True, kw_only=True)
class DatedOptions(TableOptions):
    date: Column = None
    """The column of dates, where the times lack them."""
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    """What 03/04/2014 or 14-04-03 means, where the file does not show it."""


@dataclass(frozen=True, kw_only=True)
class VisitOptions(DatedOptions):
    clicks: Annotated[Positional[Path], arg(metavar="CLICKS")]
    """A row for each click: CSV, TSV or Parquet, gzipped or not, or YOOCHOOSE's own file."""
    buys: Annotated[Path | None, arg(metavar="BUYS")] = None
    """A row for each purchase, with its session and item."""
    bought: Column = None
    """The column that says whether the item was bought. With --buys, a column of that file."""
    time: Column = None
    """The column of times. Without one, clicks are in the order of the rows."""
    ties: Literal["row", "item"] | None = None
    """The order of clicks that have the same time, where there are many such."""


def print_account(account: "Account") -> None:
    from slate_bench.terminal import printable

    for what, value in account.lines:
        print(printable(f"{what}: {value:{',' if isinstance(value, int) else ''}}"))
