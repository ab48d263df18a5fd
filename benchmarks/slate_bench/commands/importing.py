"""The two importers, and the options of every command that reads a user's table."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from tyro.conf import Positional, arg

from slate_bench.commands.options import require_writable

if TYPE_CHECKING:
    from slate_env import Logs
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
        return Reading(columns, self.encoding, getattr(self, "dates", None), self.spaces, quotes)


@dataclass(frozen=True, kw_only=True)
class VisitOptions(TableOptions):
    clicks: Annotated[Positional[Path], arg(metavar="CLICKS")]
    """A row for each click: CSV, TSV or Parquet, gzipped or not, or YOOCHOOSE's own file."""
    buys: Annotated[Path | None, arg(metavar="BUYS")] = None
    """A row for each purchase, with its session and item."""
    bought: Column = None
    """The column that says whether the item was bought, in place of --buys."""
    time: Column = None
    """The column of times. Without one, clicks are in the order of the rows."""
    date: Column = None
    """The column of dates, where the times lack them."""
    dates: Literal["day-first", "month-first"] | None = None
    """What 03/04/2014 means, where the file does not show it."""


@dataclass(frozen=True, kw_only=True)
class ImportSlates(TableOptions):
    """Make logs from a table with a row for each shown item."""

    file: Annotated[Positional[Path], arg(metavar="FILE")]
    """CSV, TSV or Parquet, gzipped or not."""
    out: Annotated[Path, arg(metavar="FILE")] = Path("logs.parquet")
    """The logs to write."""
    slate: Column = None
    """The column of slate ids."""
    position: Column = None
    """The column of positions, from 0 or from 1."""
    click: Column = None
    """The column of responses."""
    user: Column = None
    """The column of users or queries. With an empty name, all slates are one user's."""
    propensity: Column = None
    """The column of the chance of showing that item there, given the items above it."""
    slate_size: Annotated[int | None, arg(metavar="K")] = None
    """For slates of many lengths: keep the top K of each, and drop those that lack any."""

    def __call__(self) -> int:
        from slate_env.importing.slates import import_slates

        require_writable(self.out, self.file)
        found = import_slates(self.file, slate_size=self.slate_size, reading=self.reading())
        return _finish(*found, self.out)


@dataclass(frozen=True, kw_only=True)
class ImportSessions(VisitOptions):
    """Make logs from shop visits: slates of consecutive clicks, answered by purchases."""

    out: Annotated[Path, arg(metavar="FILE")] = Path("logs.parquet")
    """The logs to write."""
    slate_size: Annotated[int, arg(metavar="K")] = 5
    """The clicks in a slate. Those left over at a visit's end are dropped."""
    keep_repeats: bool = False
    """Keep an item's later clicks in a visit, and count its purchase for each of them."""
    max_items: Annotated[int, arg(metavar="N")] = 10_000
    """Keep the slates whose items are all among this many, the most bought."""
    max_empty_share: Annotated[float, arg(metavar="SHARE")] = 0.5
    """Drop slates with no purchase, at random, down to this share. 1 keeps all."""
    seed: Annotated[int, arg(metavar="N")] = 0
    """Fixes that draw."""

    def __call__(self) -> int:
        from slate_env.importing.sessions import import_sessions

        require_writable(self.out, self.clicks, self.buys)
        found = import_sessions(
            self.clicks,
            self.buys,
            slate_size=self.slate_size,
            keep_repeats=self.keep_repeats,
            max_items=self.max_items,
            max_empty_share=self.max_empty_share,
            seed=self.seed,
            reading=self.reading(),
        )
        return _finish(*found, self.out)


def print_account(account: "Account") -> None:
    from slate_bench.terminal import printable

    for what, value in account.lines:
        print(printable(f"{what}: {value:{',' if isinstance(value, int) else ''}}"))


def _finish(logs: "Logs", account: "Account", out: Path) -> int:
    from slate_bench.terminal import printable, text_table

    logs.save(out)
    print_account(account)
    counts = logs.histogram()
    rows = [(str(i), f"{count:,}", f"{count / len(logs):.1%}") for i, count in enumerate(counts)]
    print(f"\n{text_table(('responses', 'slates', 'share'), rows, right=(0, 1, 2))}\n")
    users = f" and {logs.n_users:,} users" if logs.n_users > 1 else ""
    sizes = f"{len(logs):,} slates of {logs.slate_size}, over {logs.n_items:,} items{users}"
    print(printable(f"{out} holds {sizes}"))
    return 0
