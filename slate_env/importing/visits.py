"""Shop visits from a table with a row for each click."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import polars as pl

from slate_env.importing.ambiguity import require_clear_columns, require_no_unread_purchases
from slate_env.importing.columns import Roles
from slate_env.importing.names import plain
from slate_env.importing.numbering import numbered_groups, numbered_labels
from slate_env.importing.reading import Reading
from slate_env.importing.table import Account, Table, as_flags
from slate_env.importing.visit_order import visit_order
from slate_env.numerics.arrays import Array, Bools, Ids
from slate_env.storage.files import PathLike

_YOOCHOOSE_CLICKS = ("session", "time", "item", "category")
_YOOCHOOSE_BUYS = ("session", "time", "item", "price", "quantity")


@dataclass(frozen=True)
class Visits:
    """Clicks, by visit and in the order of time."""

    visits: Ids  # each click's
    items: Array  # each click's
    bought: Bools  # whether that visit bought the item
    item_ids: Array
    markets: Array | None = None  # each click's market or category, as a number

    def market_of_items(self) -> Ids | None:
        """The market that each item was most often clicked in."""
        if self.markets is None:
            return None
        n_markets = int(self.markets.max()) + 1
        keys = self.items.astype(np.int64) * n_markets + self.markets
        pairs, clicks = np.unique(keys, return_counts=True)
        items, markets = np.divmod(pairs[np.lexsort((-clicks, pairs // n_markets))], n_markets)
        clicked, firsts = np.unique(items, return_index=True)
        found = np.full(len(self.item_ids), n_markets)
        found[clicked] = markets[firsts]
        return found


def read_visits(
    clicks: PathLike, buys: PathLike | None, reading: Reading, account: Account, markets: bool
) -> Visits:
    """Read session and item, and any of time, bought and market. `buys` has session and item."""
    optional = ("time", "date", *(() if buys else ("bought",)), *(("market",) if markets else ()))
    named = {r: name for r, name in reading.columns.items() if not (buys and r == "bought")}
    roles = Roles(("session", "item"), optional, named, _YOOCHOOSE_CLICKS)
    with ExitStack() as stack:
        tables = [table := stack.enter_context(reading.table(clicks, roles, account))]
        if not buys and "bought" not in reading.columns:
            _refuse_shown_items(table)
        if buys:
            shared = roles.required
            named = {r: name for r, name in reading.columns.items() if r in (*shared, "bought")}
            roles = Roles(shared, ("bought",), named, _YOOCHOOSE_BUYS, named_elsewhere=shared)
            tables.append(stack.enter_context(reading.table(buys, roles, account)))
        for each in tables:
            require_clear_columns(each, "session", "item", "bought")
        require_no_unread_purchases(tables[-1], all_are_purchases=bool(buys))
        helper = stack.enter_context(ThreadPoolExecutor(1))  # the steps come in independent pairs
        numbering = helper.submit(numbered_labels, tables, "item", reading.trim)
        visits, (items, item_ids) = numbered_groups(tables, "session"), numbering.result()
        real: Bools | slice = slice(None if buys else 0)
        if "bought" in tables[-1]:
            real = tables[-1].flags("bought")
        matching = helper.submit(_bought, visits[0], items[0], visits[-1][real], items[-1][real])
        order = visit_order(table, visits[0], items[0], reading, account)
        market = numbered_labels([table], "market", True, False)[0] if "market" in table else None
        bought, unmatched = matching.result()
        ordered = helper.map(lambda column: column[order], (items[0], bought))
        numbers, (clicked, bought) = visits[0][order], ordered
    if buys:
        account.add("dropped: purchases of an item that the visit never clicked", unmatched)
    account.add("visits", 1 + np.count_nonzero(numbers[1:] != numbers[:-1]))
    return Visits(numbers, clicked, bought, item_ids, market[0][order] if market else None)


def _refuse_shown_items(table: Table) -> None:
    header = table.source.header
    found = Roles((), ("position", "click")).find(header)
    signs = [header[columns[0]].strip() for columns in found.values()]
    if len(signs) == 2:
        sign = f"the columns {signs[0]!r} and {signs[1]!r}"
    elif "click" in found and "click" in plain(signs[0]) and _has_a_no(table, found["click"][0]):
        sign = f"rows where {signs[0]!r} says there was no click"
    else:
        return
    raise ValueError(
        f"{table.source.name} has {sign}, so its rows seem to be shown items, which import-slates "
        "reads. If each row is a click, name the column of purchases with --bought; embed also "
        'takes --bought "" for none'
    )


def _has_a_no(table: Table, column: int) -> bool:
    flags = as_flags(table.texts(str(column)).unique())
    return not flags.has_nulls() and not flags.all()


def _bought(visits: Ids, items: Array, buyers: Ids, goods: Array) -> tuple[Bools, int]:
    """Whether each click's visit bought its item, and the number of purchases with no click."""
    bought = np.isin(visits, buyers, kind="table")  # few visits buy, and only those are searched
    clicks, purchases = (
        pl.Series(who * 2**31 + what)
        for who, what in ((visits[bought], items[bought]), (buyers, goods))
    )
    bought[bought] = clicks.is_in(purchases.implode()).to_numpy()
    return bought, int((~purchases.is_in(clicks.implode())).sum())
