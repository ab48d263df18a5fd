"""Checks that no unread column has as good a claim to a role as the column that was read.

A name raises the doubt, and the values settle it where they can: a column is no rival if it
could not play the role, or if it would give the same result. Otherwise the user must choose.
"""

from collections.abc import Callable
from typing import NoReturn

import numpy as np
import polars as pl

from slate_env.importing import names, times
from slate_env.importing.table import Table, as_flags, as_whole_numbers


def require_clear_columns(table: Table, *roles: str) -> None:
    for role in roles:
        for name, values in table.alternatives(role):
            if values.n_unique() > 1 and _COMPETES[role](table, role, values):
                ask_which(table, role, name)


def ask_which(table: Table, role: str, other: str, reason: str = "they disagree") -> NoReturn:
    if role in table:
        read = table.source.columns[role]
        raise ValueError(
            f"{table.source.name}: both {read!r} and {other!r} could be the {role} column, and "
            f"{reason}: say {option(role, read)} or {option(role, other)}"
        )
    meaning = _MEANINGS.get(role, f"is the {role} column")
    raise ValueError(
        f"{table.source.name}: {other!r} has no usual name, and would be left unread. If it "
        f'{meaning}, say {option(role, other)}; if not, say --{role} ""'
    )


def ask_date_order(table: Table, role: str, row: int | np.integer, what: str) -> NoReturn:
    text = table.text(role, row)
    choice = "the day: say --dates day-first or --dates month-first"
    if times.may_start_with_year(text):
        choice = (
            "the day, the month or the year: say --dates day-first, --dates month-first or "
            "--dates year-first"
        )
    table.refuse(row, f"the order of {what} depends on whether {text!r} starts with {choice}")


def option(role: str, name: str) -> str:
    """As typed in a shell."""
    return f"--{role} {name if name.replace(':', '_').isidentifier() else repr(name)}"


def require_no_unread_purchases(table: Table, all_are_purchases: bool) -> None:
    """For a log of events, which marks its purchases by a type or an order number."""
    if "bought" in table:
        return
    for name, values in table.alternatives("bought"):
        distinct = values.unique()
        is_order_id = names.is_purchase(name) and "" in distinct and not all_are_purchases
        is_event_type = len(distinct) < 100 and any(map(names.is_purchase, distinct))
        if len(distinct) > 1 and (is_order_id or is_event_type):
            raise ValueError(
                f"{table.source.name}: {name!r} seems to mark some rows as purchases, which only "
                "a column of 0 and 1 can do. Add one and name it with --bought, or say "
                '--bought "" to treat all rows alike'
            )


def _other_ids(table: Table, role: str, values: pl.Series) -> bool:
    """Ids that group the rows in another way."""
    if role not in table:
        return True
    read = table.texts(role)
    return not (_determines(read, values) and _determines(values, read))


def _other_items(table: Table, role: str, values: pl.Series) -> bool:
    is_flag = not as_flags(values.unique()).has_nulls()
    if is_flag and table.categories(role).n_unique() > 2:  # such as item_shown
        return False
    return _other_ids(table, role, values)


def _other_cases(table: Table, role: str, values: pl.Series) -> bool:
    """A customer may have many cases, but a case has one customer, and some have many rows."""
    read = table.texts(role)
    return not _determines(read, values) or read.n_unique() == len(read) > values.n_unique()


def _other_flags(table: Table, role: str, values: pl.Series) -> bool:
    flags = as_flags(values.replace("", "0"))
    if flags.has_nulls():
        return False
    return role not in table or bool((flags.to_numpy() != table.flags(role)).any())


def _other_positions(table: Table, role: str, values: pl.Series) -> bool:
    """Counting from 0 or from 1 makes no difference."""
    positions = as_whole_numbers(values)
    if positions.has_nulls() or (positions > 1).all():
        return False
    return (positions - pl.Series(table.whole_numbers(role))).n_unique() > 1


def _determines(keys: pl.Series, values: pl.Series) -> bool:
    return pl.DataFrame({"key": keys, "value": values}).n_unique() == keys.n_unique()


_COMPETES: dict[str, Callable[[Table, str, pl.Series], bool]] = {
    "item": _other_items,
    "user": _other_ids,
    "session": _other_ids,
    "case": _other_cases,
    "click": _other_flags,
    "bought": _other_flags,
    "choice": _other_flags,
    "position": _other_positions,
}
_MEANINGS = {
    "user": "holds the user or the query",
    "session": "tells visits apart",
    "bought": "says whether the item was bought",
    "propensity": "is each item's probability given the items above it",
    "time": "orders a visit's clicks, which the rows then do not",
    "date": "is the day of each click",
}
