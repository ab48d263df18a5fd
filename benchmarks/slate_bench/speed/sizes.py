"""The sizes that everything is timed at: the usual one, and one change to it at a time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from slate_bench.errors import UsageError
from slate_bench.terminal import text_table

# By what is measured, what it is measured on, and the size. None is a size that was refused.
Grids: TypeAlias = dict[str, dict[str, dict[str, float | None]]]


class Size(NamedTuple):
    n_items: int = 100
    slate_size: int = 10
    n_users: int = 1
    batch: int = 4096
    data: float = 1  # times the usual logs, or interactions

    def of_world(self, personal: bool = True) -> dict[str, int]:
        users = {"n_users": self.n_users} if personal else {}
        return {"n_items": self.n_items, "slate_size": self.slate_size, **users}


WORLDS = {
    "usual": Size(),
    **{f"k = {k}": Size(slate_size=k) for k in (1, 3, 32)},
    **{f"n = {n:,}": Size(n_items=n) for n in (7, 30_000, 2_000_000)},
    "5,000 users": Size(n_users=5000),
}
BATCHES = {f"batch {count:,}": Size(batch=count) for count in (1, 17, 100_000)}
MORE_DATA = {"10 × data": Size(data=10)}


def require_known(wanted: Iterable[str], names: Iterable[str]) -> None:
    names = list(names)
    for text in wanted:
        if not any(text in name for name in names):
            raise UsageError(f"--only {text!r} is part of none of these: {'; '.join(names)}")


def chosen(names: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """The names that are one of the wanted texts, or else hold it; or all where none does."""
    names = list(names)
    parts = [text for text in wanted if text not in names]
    return [n for n in names if n in wanted or any(text in n for text in parts)] or names


def enter(grids: Grids, row: str, size: str, figures: Mapping[str, float | None]) -> None:
    for measure, value in figures.items():
        grids.setdefault(measure, {}).setdefault(row, {})[size] = value


def table(grids: Grids) -> str:
    tables = []
    for measure, rows in grids.items():
        met = {size for row in rows.values() for size in row}
        sizes = [size for size in WORLDS | BATCHES | MORE_DATA if size in met]
        cells = [
            [name, *(_cell(row[size]) if size in row else "" for size in sizes)]
            for name, row in rows.items()
        ]
        tables.append(text_table([measure, *sizes], cells, right=range(1, len(sizes) + 1)))
    return "\n\n".join(tables)


def _cell(value: float | None) -> str:
    if value is None:
        return "refused"
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else np.format_float_positional(rounded, trim="-")
