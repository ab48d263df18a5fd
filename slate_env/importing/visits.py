"""Shop visits from a table with a row for each click."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import polars as pl

from slate_env.arrays import Array, Bools, Ids
from slate_env.files import PathLike
from slate_env.importing.columns import Roles
from slate_env.importing.numbering import numbered_groups, numbered_labels
from slate_env.importing.ordering import count_ties, grouped_order
from slate_env.importing.reading import Reading
from slate_env.importing.table import Account, Table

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
    if buys and reading.columns.get("bought"):
        raise ValueError("give either a bought column or a file of purchases, and not both")
    roles = Roles(("session", "item"), optional, reading.columns, _YOOCHOOSE_CLICKS)
    with ExitStack() as stack:
        tables = [table := stack.enter_context(reading.table(clicks, roles, account))]
        if not buys and "bought" not in reading.columns:
            _refuse_shown_items(table)
        if buys:
            named = {role: name for role, name in reading.columns.items() if role in roles.required}
            roles = Roles(roles.required, ("bought",), named, _YOOCHOOSE_BUYS, named_or_usual=True)
            tables.append(stack.enter_context(reading.table(buys, roles, account)))
        helper = stack.enter_context(ThreadPoolExecutor(1))  # the steps come in independent pairs
        numbering = helper.submit(numbered_labels, tables, "item", reading.trim)
        visits, (items, item_ids) = numbered_groups(tables, "session"), numbering.result()
        real: Bools | slice = slice(None if buys else 0)
        if "bought" in tables[-1]:
            real = tables[-1].flags("bought")
        matching = helper.submit(_bought, visits[0], items[0], visits[-1][real], items[-1][real])
        order = _order(table, visits[0], items[0], reading, account)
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
    if len(found := Roles((), ("position", "click")).find(header)) == 2:
        position, click = (header[columns[0]].strip() for columns in found.values())
        raise ValueError(
            f"{table.source.name} has the columns {position!r} and {click!r}, so its rows seem to "
            "be shown items, which import-slates reads. If each row is a click, name the column of "
            'purchases with --bought; embed also takes --bought "" for none'
        )


def _bought(visits: Ids, items: Array, buyers: Ids, goods: Array) -> tuple[Bools, int]:
    """Whether each click's visit bought its item, and the number of purchases with no click."""
    bought = np.isin(visits, buyers, kind="table")  # few visits buy, and only those are searched
    clicks, purchases = (
        pl.Series(who * 2**31 + what)
        for who, what in ((visits[bought], items[bought]), (buyers, goods))
    )
    bought[bought] = clicks.is_in(purchases.implode()).to_numpy()
    return bought, int((~purchases.is_in(clicks.implode())).sum())


def _order(table: Table, visits: Ids, items: Array, reading: Reading, account: Account) -> Ids:
    if "time" not in table:
        account.add("order within a visit", "the file's, as no time column is read")
        return grouped_order(visits, visits, visits)
    # Clicks at the same time go by item, so that the order of the rows never matters.
    readings = table.moments(reading.dates)
    orders = [grouped_order(visits, times, items) for times in readings]
    if days := table.days(reading.dates):
        places = np.argsort(orders[0])
        orders = [grouped_order(visits, day, places) for day in days]
    order, *others = orders
    if others and (differ := order != others[0]).any():
        row = order[differ.argmax()]
        text = table.text("date" if days else "time", row)
        table.refuse(
            row,
            f"the order of this visit depends on whether {text!r} starts with "
            "the day: say --dates day-first or --dates month-first",
        )
    ties, followers = count_ties(order, visits, readings[0], items)
    if ties > max(followers / 4, 10) or ties == followers > 1:
        raise ValueError(
            f"{table.source.name}: {table.source.columns['time']} is too coarse to order visits: "
            f"{ties:,} of {followers:,} clicks tie with the one before. Name a finer column with "
            '--time, or say --time "" to keep the order of the rows'
        )
    if ties:
        account.add("clicks at the time of the one before, put in order of item", ties)
    return order
