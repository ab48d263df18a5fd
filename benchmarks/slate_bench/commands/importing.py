"""The two importers."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from slate_bench.commands.options import OutFile, require_writable
from slate_bench.commands.tables import Column, DatedOptions, VisitOptions, print_account

if TYPE_CHECKING:
    from slate_env import Logs
    from slate_env.importing.table import Account


@dataclass(frozen=True, kw_only=True)
class ImportSlates(DatedOptions):
    """Make logs from a table with a row for each shown item."""

    file: Annotated[Positional[Path], arg(metavar="FILE")]
    """CSV, TSV or Parquet, gzipped or not."""
    out: OutFile = Path("logs.parquet")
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
    """The column of the probability of showing that item there, given the items above it."""
    time: Column = None
    """The column of times. A slate has the earliest of its rows."""
    slate_size: Annotated[int | None, arg(metavar="K")] = None
    """For slates of many lengths: keep the top K of each, and drop those that lack any."""

    def __call__(self) -> int:
        from slate_env.importing.slates import import_slates

        require_writable(self.out, ".parquet", self.file)
        found = import_slates(self.file, slate_size=self.slate_size, reading=self.reading())
        return _finish(*found, self.out)


@dataclass(frozen=True, kw_only=True)
class ImportSessions(VisitOptions):
    """Make logs from shop visits: slates of consecutive clicks, answered by purchases."""

    out: OutFile = Path("logs.parquet")
    """The logs to write."""
    slate_size: Annotated[int, arg(metavar="K")] = 5
    """The clicks in a slate. Those left over at a visit's end are dropped."""
    keep_repeats: bool = False
    """Keep an item's later clicks in a visit, and count its purchase for each of them."""
    max_items: Annotated[int, arg(metavar="N")] = 10_000
    """Keep the slates whose items are all among this many, the most bought."""
    max_empty_share: Annotated[float, arg(metavar="SHARE")] = 1.0
    """Drop slates with no purchase, at random, down to this share. The paper has 0.5."""
    seed: Annotated[int, arg(metavar="N")] = 0
    """Fixes that draw."""

    def __call__(self) -> int:
        from slate_env.importing.sessions import import_sessions

        require_writable(self.out, ".parquet", self.clicks, self.buys)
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


def _finish(logs: "Logs", account: "Account", out: Path) -> int:
    from slate_bench.terminal import printable, significant, text_table

    logs.save(out)
    print_account(account)
    counts = logs.histogram()
    rows = [
        (str(i), f"{count:,}", f"{significant(100 * count / len(logs), 1)}%")
        for i, count in enumerate(counts)
    ]
    print(f"\n{text_table(('responses', 'slates', 'share'), rows, right=(0, 1, 2))}\n")
    users = f" and {logs.n_users:,} users" if logs.n_users > 1 else ""
    sizes = f"{len(logs):,} slates of {logs.slate_size}, over {logs.n_items:,} items{users}"
    print(printable(f"{out} holds {sizes}"))
    return 0
