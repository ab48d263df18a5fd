"""The order of the clicks within each visit."""

import numpy as np

from slate_env.importing import times
from slate_env.importing.ambiguity import ask_date_order, ask_which, option
from slate_env.importing.ordering import count_ties, grouped_order
from slate_env.importing.reading import Reading
from slate_env.importing.table import Account, Table
from slate_env.numerics.arrays import Array, Floats, Ids


def visit_order(table: Table, visits: Ids, items: Array, reading: Reading, account: Account) -> Ids:
    """The table's rows by visit, and then by time."""
    if "time" not in table:
        account.add("order within a visit", "the file's, as no time column is read")
        order = grouped_order(visits, visits, visits)
        _require_agreement(table, "time", order, visits, reading)
        return order
    # By default, clicks at the same time go by item, so that the order of the rows never matters.
    tie_breaks = visits if reading.ties == "row" else items
    readings = table.moments(reading.dates)
    orders = [grouped_order(visits, moments, tie_breaks) for moments in readings]
    lack_dates = table.has_clock_times() or readings[0].min() <= times.LATEST_CLOCK
    if days := table.days(reading.dates):
        by_time, places = orders[0], np.argsort(orders[0])
        orders = [grouped_order(visits, day, places) for day in days]
        if not lack_dates and "date" not in table.source.named:
            _require_same_order(table, by_time, orders)
            orders = [by_time]
    order, *others = orders
    if others and (differ := (order != np.array(others)).any(axis=0)).any():
        role = "date" if days or table.has_clock_times() else "time"
        ask_date_order(table, role, order[differ.argmax()], "this visit")
    _require_agreement(table, "time", order, visits, reading)
    if lack_dates:
        _require_agreement(table, "date", order, visits, reading)
    ties, followers = count_ties(order, visits, readings[0], items)
    if not reading.ties and (ties > max(followers / 4, 10) or ties == followers > 1):
        raise ValueError(
            f"{table.source.name}: {table.source.columns['time']} is too coarse to order visits: "
            f"{ties:,} of {followers:,} clicks tie with the one before. Name a finer column with "
            "--time, or say --ties row or --ties item to order the clicks that tie, or say "
            '--time "" to keep the order of the rows'
        )
    if ties:
        by = reading.ties or "item"
        account.add(f"clicks at the time of the one before, put in order of {by}", ties)
    return order


def _require_same_order(table: Table, by_time: Ids, by_date: list[Ids]) -> None:
    if not any(np.array_equal(by_time, order) for order in by_date):
        time, date = table.source.columns["time"], table.source.columns["date"]
        table.refuse(
            by_time[np.argmax(by_time != by_date[0])],
            f"{time!r} seems to hold the date too, and {date!r} puts this visit in another order. "
            f'Say --date "" to go by the time alone, or {option("date", date)} for the date first',
        )


def _require_agreement(table: Table, role: str, order: Ids, visits: Ids, reading: Reading) -> None:
    """Stop at an unread column of times that runs backwards within a visit."""

    def runs_backwards(moments: Floats) -> bool:
        rows = order[~np.isnan(moments[order])]
        return bool(((np.diff(moments[rows]) < 0) & (np.diff(visits[rows]) == 0)).any())

    for name, texts in table.alternatives(role):
        readings = times.readings_if_times(texts, reading.dates)
        if readings and all(runs_backwards(moments.to_numpy()) for moments in readings):
            ask_which(table, role, name, "they put a visit in different orders")
