"""Offers and choices from a table with a row for each offered item."""

import numpy as np

from slate_env.importing.ambiguity import require_clear_columns
from slate_env.importing.columns import Roles
from slate_env.importing.numbering import numbered_groups, numbered_labels
from slate_env.importing.reading import Reading
from slate_env.importing.table import Account
from slate_env.numerics.counting import groups
from slate_env.storage.files import PathLike


def read_offers(
    path: PathLike, reading: Reading | None = None
) -> tuple[list[list[str]], list[str | None]]:
    """From the columns case, item and choice: each case's items, and its choice or None."""
    reading = reading or Reading()
    with reading.table(
        path, Roles(("case", "item", "choice"), (), reading.columns), Account()
    ) as table:
        require_clear_columns(table, "case", "item", "choice")
        (numbers,), ids = numbered_labels([table], "item", reading.trim)
        items, chosen = ids[numbers], table.flags("choice")
        offers, choices = [], []
        for _, rows in groups(numbered_groups([table], "case")[0]):
            if len(picked := rows[np.flatnonzero(chosen[rows])]) > 1:
                case = table.text("case", picked[1])
                table.refuse(picked[1], f"case {case!r} also chose in row {table.row(picked[0])}")
            offers.append(items[rows].tolist())
            choices.append(items[picked[0]] if len(picked) else None)
    return offers, choices
