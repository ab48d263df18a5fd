"""A table's ids as numbers from 0, which do not depend on the order of its rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from slate_env.importing.table import Table, coded
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.counting import renumber


def numbered_labels(
    tables: Sequence[Table], role: str, trim: bool | None = None, blank_is_fault: bool = True
) -> tuple[list[Array], Array]:
    """Each table's ids as numbers from 0, and the text of each number.

    Spaces around an id are part of it unless `trim`. With None, ids that differ in nothing else
    are refused as ambiguous.
    """
    codes, texts = coded(pl.concat([table.categories(role) for table in tables]))
    trimmed = texts.str.strip_chars()
    parts = _split(codes, tables)
    if blank_is_fault and (trimmed == "").any():
        for table, part in zip(tables, parts, strict=True):
            table.require(role, (trimmed != "").gather(part), "an id")
    if trim:
        recoded, texts = coded(trimmed.cast(pl.Categorical))
        parts = [recoded[part] for part in parts]
    elif trim is None and (alike := trimmed.is_duplicated() & (trimmed != texts)).any():
        code = alike.arg_true()[0]
        table, part = next(pair for pair in zip(tables, parts, strict=True) if code in pair[1])
        table.refuse(
            np.argmax(part == code),
            f"only spaces set the {role} {texts[code]!r} apart from another: say --spaces trim "
            "if they are the same, or --spaces keep",
        )
    return parts, np.array(texts.to_list(), np.dtypes.StringDType())


def numbered_groups(tables: Sequence[Table], role: str) -> list[Ids]:
    """Each table's slates or sessions as numbers from 0, which do not depend on the rows' order."""
    pairs = [table.group_ids(role) for table in tables]
    numbers, texts = (pl.concat(column) for column in zip(*pairs, strict=True))
    keys = numbers.fill_null(0).to_numpy()
    keys = renumber(keys, int(keys.max()) + 1)[1]
    if numbers.has_nulls():
        keys = keys.copy()
        keys[numbers.is_null().to_numpy()] = keys.max() + 1 + coded(texts.drop_nulls())[0]
        keys = renumber(keys, int(keys.max()) + 1)[1]
    return _split(keys, tables)


def _split(values: Array, tables: Sequence[Table]) -> list[Array]:
    return np.split(values, np.cumsum([len(table) for table in tables])[:-1])
