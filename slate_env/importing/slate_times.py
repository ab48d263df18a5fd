"""The time of each slate.

Times are optional, so a column that the user has not named is left out if it cannot be read.
"""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import polars as pl

from slate_env.importing import times
from slate_env.importing.ambiguity import ask_date_order, option
from slate_env.importing.columns import Roles
from slate_env.importing.reading import Reading
from slate_env.importing.table import Account, Table
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.storage.files import PathLike

_DAY = 86_400
_TICKS_IN_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}


def open_with_times(
    stack: ExitStack, path: PathLike, roles: Roles, reading: Reading, account: Account
) -> Table:
    """The table, without its time and date if they are unwanted or keep it from opening."""
    untimed = replace(roles, named={**roles.named, "time": "", "date": ""})
    if roles.named.get("time") == "" and not _are_named(reading):
        roles = untimed
    try:
        return stack.enter_context(reading.table(path, roles, account))
    except ValueError as error:  # such as two columns called time
        if _are_named(reading) or roles is untimed:
            raise
        fault = error
    table = stack.enter_context(reading.table(path, untimed, account))
    _leave_out(table, fault, account)
    return table


def slate_times(
    table: Table, slates: Ids, tops: Array, reading: Reading, account: Account
) -> Floats | None:
    """(N,) the earliest time in each slate, with dates as seconds since 1970.

    `slates` has each row's slate, and `tops` the (N,) top rows of those that are kept.
    """
    if "time" not in table and "date" not in table:
        return None
    try:
        role, readings = _row_times(table, slates, reading)
    except ValueError as fault:
        if _are_named(reading):
            raise
        _leave_out(table, fault, account)
        return None
    found, *others = (_earliest(moments, slates)[slates[tops]] for moments in readings)
    if others:
        ranks = np.array([np.unique(each, return_inverse=True)[1] for each in (found, *others)])
        if (differ := (ranks != ranks[0]).any(axis=0)).any():
            ask_date_order(table, role, tops[differ.argmax()], "the slates")
        account.add(
            "dates", "read as day-first; --dates chooses another reading, in the same order"
        )
    return found


def _are_named(reading: Reading) -> bool:
    return bool(reading.columns.get("time") or reading.columns.get("date"))


def _leave_out(table: Table, fault: ValueError, account: Account) -> None:
    account.add("times left out", str(fault).removeprefix(table.source.name).lstrip(",: "))


def _row_times(table: Table, slates: Ids, reading: Reading) -> tuple[str, list[Floats]]:
    """The role that holds the dates, and the possible readings of each row's time."""
    if "time" not in table:
        return "date", _in_seconds(table, "date", table.days(reading.dates))
    name, kind = table.source.columns["time"], table.source.time_type
    if kind == pl.Duration:
        raise ValueError(f"{table.source.name}: {name!r} holds durations, and not times")
    if table.has_clock_times() and table.source.columns.get("date") in (None, name):
        table.refuse(
            0,
            f"{name} is {table.text('time', 0)!r}, with no date: --date names a column of dates",
        )
    readings = table.moments(reading.dates)
    if isinstance(kind, pl.Datetime):
        return "time", [readings[0] / _TICKS_IN_A_SECOND[kind.time_unit]]
    if kind == pl.Date:
        return "time", [readings[0] * _DAY]
    if not table.has_numbers("time"):
        return "date" if table.has_clock_times() else "time", _in_seconds(table, "time", readings)

    numbers, lack_dates = readings[0], readings[0].min() <= times.LATEST_CLOCK
    if lack_dates and "time" not in table.source.named and _seem_durations(numbers, slates):
        raise ValueError(
            f"{table.source.name}: {name!r} varies as much within slates as between them, as "
            f"durations do. If it holds times, say {option('time', name)}"
        )
    if (lack_dates or "date" in table.source.named) and (days := table.days(reading.dates)):
        return "date", [_within_days(day, numbers) for day in _in_seconds(table, "date", days)]
    return "time", readings


def _in_seconds(table: Table, role: str, readings: list[Floats]) -> list[Floats]:
    """Bare numbers have no known unit, and stay as they are."""
    if table.has_numbers(role):
        return readings
    if times.may_lack_year(readings[0]):
        table.require_years(role)
    return [microseconds / 1e6 for microseconds in readings]


def _within_days(days: Floats, numbers: Floats) -> Floats:
    """Spread numbers of any unit over each day, so that the order is by day and then by number."""
    length = np.diff(np.unique(days)).min(initial=_DAY)
    spread: Floats = days + length * (numbers - numbers.min()) / (np.ptp(numbers) + 1)
    return spread


def _seem_durations(numbers: Floats, slates: Ids) -> bool:
    """As times, they would have a third of the slates that last a while on screen at once."""
    first, last, middle = (
        _earliest(numbers, slates),
        -_earliest(-numbers, slates),
        np.median(numbers),
    )
    lasting = first < last
    at_once = np.count_nonzero(lasting & (first <= middle) & (middle <= last))
    return bool(at_once > max(2, lasting.sum() / 3))


def _earliest(moments: Floats, slates: Ids) -> Floats:
    earliest = np.full(slates.max() + 1, np.inf)
    np.minimum.at(earliest, slates, moments)
    return earliest
