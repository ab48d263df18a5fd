"""Logs from a table with a row for each shown item."""

from contextlib import ExitStack

import numpy as np
import polars as pl

from slate_env.core.world import MAX_SLATE_SIZE
from slate_env.importing.ambiguity import option, require_clear_columns
from slate_env.importing.columns import Roles
from slate_env.importing.numbering import numbered_groups, numbered_labels
from slate_env.importing.ordering import grouped_order
from slate_env.importing.propensities import read_propensities
from slate_env.importing.reading import Reading
from slate_env.importing.slate_times import open_with_times, slate_times
from slate_env.importing.table import Account, Table
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.checks import whole_number
from slate_env.numerics.counting import renumber
from slate_env.storage.files import PathLike


def import_slates(
    path: PathLike, *, slate_size: int | None = None, reading: Reading | None = None
) -> tuple[Logs, Account]:
    """Read the columns slate, position, item and click, and any of user, session and propensity.

    A slate's time is the earliest of its rows, in the column time or date. One that was found by
    its name alone and holds no times is left out, and the account says why.

    All slates must be of one length, unless `slate_size` is given. Then longer ones lose their
    ends, and those that lack one of the first `slate_size` positions are dropped.
    """
    if slate_size is not None:
        whole_number("slate_size", slate_size, 1, MAX_SLATE_SIZE)
    reading, account = reading or Reading(), Account()
    required, optional = ("slate", "position", "item", "click"), ("user", "session", "propensity")
    roles = Roles(required, (*optional, "time", "date"), reading.columns)
    with ExitStack() as stack:
        table = open_with_times(stack, path, roles, reading, account)
        (items,), item_ids = numbered_labels([table], "item", reading.trim)
        clicks = table.flags("click")
        require_clear_columns(table, "item", "position", "click", "user", "session")
        visits = numbered_groups([table], "session")[0] if "session" in table else None
        users, user_ids = None, None
        if "user" in table:
            (users,), user_ids = numbered_labels([table], "user", reading.trim, False)
            if len(blank := np.flatnonzero(np.strings.strip(user_ids) == "")):
                account.add("rows with no user, who count as one", np.isin(users, blank).sum())
        (slates,) = numbered_groups([table], "slate")
        for owners in (visits, users):  # each may count its slates from 1
            if owners is not None:
                count = int(owners.max()) + 1
                slates = renumber(slates * count + owners, (int(slates.max()) + 1) * count)[1]
        rows = _rows_of_slates(table, slates, slate_size, account)
        _require_shown_items(table, items[rows])
        is_cut = rows.size < len(table)
        propensities = read_propensities(table, rows, items, users, is_cut)
        times = slate_times(table, slates, rows[:, 0], reading, account)

    kept, numbers = renumber(items[rows].astype(np.int64), len(item_ids))
    if users is not None and user_ids is not None:
        present, users = renumber(users[rows[:, 0]].astype(np.int64), len(user_ids))
        user_ids = user_ids[present]
    logs = Logs(
        numbers,
        clicks[rows],
        users=users,
        propensities=propensities,
        visits=None if visits is None else visits[rows[:, 0]],
        times=times,
        item_ids=item_ids[kept],
        user_ids=user_ids,
    )
    return logs, account


def _rows_of_slates(table: Table, slates: Ids, size: int | None, account: Account) -> Array:
    """(N, k): the table's row for each position of each slate."""
    positions = table.whole_numbers("position")
    if (first := int(positions.min())) > 1:
        table.refuse(positions.argmin(), f"the top position is {first}, and should be 0 or 1")
    order = grouped_order(slates, positions, positions)
    slates, places = slates[order], positions[order] - first
    if (clashes := (np.diff(slates) == 0) & (np.diff(places) == 0)).any():
        one, other = order[clashes.argmax() :][:2]
        table.refuse(
            other,
            f"slate {table.text('slate', other)!r} has two items at position {positions[other]}; "
            f"the other is in row {table.row(one)}. Slates are told apart by "
            f"{table.source.columns['slate']!r}: --slate names another column, and if it only "
            "numbers the pages of a search or a visit, --session names the column of those"
            f"{_better_slate_column(table, positions)}",
        )

    lengths = np.bincount(slates)
    k = size or int(np.bincount(lengths, lengths).argmax())  # the length that has most rows
    above_the_end = places < k
    whole = (np.bincount(slates, above_the_end) == k)[slates]
    if size is None and not (good := above_the_end & whole).all():
        row = order[~good].max()  # in a file that was cut off, its last
        table.refuse(
            row,
            f"slate {table.text('slate', row)!r} does not have just the positions {first} to "
            f"{first + k - 1}. {_advice(slates, places, len(np.unique(slates[~good])))}"
            f"{_better_slate_column(table, positions)}",
        )
    whole_number(f"the size of the slates in {table.source.name}", k, 1, MAX_SLATE_SIZE)
    if size is not None:
        account.add(f"dropped: rows of slates that lack one of the top {k}", (~whole).sum())
        account.add(f"dropped: rows below the top {k}", (whole & ~above_the_end).sum())
    if not whole.any():
        raise ValueError(f"no slate in {table.source.name} has all of its top {k} positions")
    rows: Array = order[whole & above_the_end].reshape(-1, k)
    return rows


def _require_shown_items(table: Table, slates: Array) -> None:
    """A column with one item a slate describes the page, as the article being read does."""
    has_unread_columns = len(table.source.header) > len(set(table.source.columns.values()))
    is_in_doubt = has_unread_columns and "item" not in table.source.named
    if is_in_doubt and slates.shape[1] > 1 and (slates == slates[:, :1]).all():
        raise ValueError(
            f"{table.source.name}: {table.source.columns['item']!r} is the same all down each "
            "slate, so it seems to describe the page. Name the column of shown items with --item"
        )


def _better_slate_column(table: Table, positions: Ids) -> str:
    """A sentence on another column whose slates start at the top and have no position twice."""
    position = pl.col("position")
    is_whole = (position.min() == positions.min()) & (position.n_unique() == pl.len())
    for name, ids in table.alternatives("slate"):
        slates = pl.DataFrame({"slate": ids, "position": positions}).group_by("slate")
        if slates.agg(is_whole)["position"].all():
            return f". The ids in {name!r} do fit the positions, so try {option('slate', name)}"
    return ""


def _advice(slates: Ids, places: Ids, n_uneven: int) -> str:
    """For rows in order. A slate counts as far as its positions run without a gap."""
    lengths = np.bincount(slates)
    unbroken = places == np.arange(len(places)) - (np.cumsum(lengths) - lengths)[slates]
    reaching = np.bincount(places[unbroken])
    k = int(np.argmax(kept := reaching * np.arange(1, len(reaching) + 1))) + 1
    cause = "If the file is not cut off," if n_uneven == 1 else f"{n_uneven:,} slates do not, so"
    return (
        f"{cause} say --slate-size {k}: it keeps the top {k} of each slate, and drops those that "
        f"lack any. Slates have {lengths.min()} to {lengths.max()} rows, and that size keeps the "
        f"most rows: {kept[k - 1] / len(places):.0%}"
    )
