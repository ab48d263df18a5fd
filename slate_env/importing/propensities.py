"""Each item's probability given the items above it, from the columns that logs keep for it.

Logs hold four kinds of propensity: conditional on the items above (ours), marginal (that item at
that position, whatever is above), cumulative (the product down to that position), and the whole
slate's. Open Bandit Pipeline calls the last three pscore_item_position, pscore_cascade and pscore.
"""

import numpy as np
import polars as pl

from slate_env.importing import names, times
from slate_env.importing.ambiguity import ask_which, option
from slate_env.importing.table import Table
from slate_env.numerics.arrays import Array, Floats

_ROUNDING = 1e-4  # relative


def read_propensities(
    table: Table, rows: Array, items: Array, users: Array | None, is_cut: bool
) -> Floats | None:
    """(N, k), for the table's `rows` (N, k). `items` and `users` have a number for each row.

    `is_cut` says that the file has positions below those in `rows`.
    """
    if "propensity" not in table:
        for name, texts in table.alternatives("propensity"):
            if pl.select(times.as_number(pl.lit(texts)).count()).item():
                ask_which(table, "propensity", name)
        return None
    name, values = table.source.columns["propensity"], table.probabilities("propensity")[rows]
    if names.plain(name) == "pscorecascade":
        return _from_cumulative(table, rows, values)
    if "propensity" in table.source.named or (rows.shape[1] == 1 and not is_cut):
        return values
    if names.plain(name) == "propensity":
        is_clear = not _is_one_per_slate(values)
    else:
        owners = np.zeros(len(rows), int) if users is None else users[rows[:, 0]]
        is_clear = _is_conditional(values, items[rows], owners)
    if not is_clear:
        raise ValueError(
            f"{table.source.name}: {name!r} could be the whole slate's probability, a product "
            "down to each position or a marginal, and its values do not rule those out. If it is "
            f"each item's probability given the items above it, say {option('propensity', name)}. "
            'If it is the product, rename it pscore_cascade. Otherwise say --propensity ""'
        )
    return values


def _from_cumulative(table: Table, rows: Array, products: Floats) -> Floats:
    ratios = products.copy()
    ratios[:, 1:] /= products[:, :-1]
    if (rises := ratios > 1 + _ROUNDING).any():
        table.refuse(
            rows[rises][0],
            f"{table.source.columns['propensity']} is a product down to each position, so it "
            'cannot rise as it does here. Name another column with --propensity, or none with ""',
        )
    return np.minimum(ratios, 1)


def _is_one_per_slate(values: Floats) -> bool:
    """The same all down each slate, and not the same for all slates."""
    return bool(values.shape[1] > 1 and (values == values[:, :1]).all() and np.ptp(values) > 0)


def _is_conditional(values: Floats, slates: Array, users: Array) -> bool:
    """Whether the values rule out the other three kinds, or all kinds come to the same."""
    if (values == 1).all():
        return True
    if not (np.diff(values) > 0).any():  # as for a product, or for the whole slate's
        has_repeats = (np.diff(np.sort(slates)) == 0).any()
        is_uniform = np.allclose(values, 1 / len(np.unique(slates)), rtol=_ROUNDING, atol=0)
        return bool(has_repeats and is_uniform)  # drawn with replacement
    if np.allclose(np.diff(1 / values), -1, atol=0.01):  # uniform, without replacement
        return True
    # A policy that changes, or sees more than the user, can give any values of either kind.
    if any(_by_user(users, slates[:, : j + 1], values[:, j])["varies"].any() for j in (0, 1)):
        return False
    # A fixed policy's marginals do not depend on the items above, and add up to 1 at most.
    lower = (_by_user(users, slates[:, [j]], values[:, j]) for j in range(1, slates.shape[1]))
    return any(found["varies"].any() or (found["total"] > 1.05).any() for found in lower)


def _by_user(users: Array, items: Array, values: Floats) -> pl.DataFrame:
    """For each user and row of `items`: whether its value varies, and the user's total."""
    keys = {"user": users} | {f"item {j}": column for j, column in enumerate(items.T)}
    value = pl.col("value")
    return (
        pl.DataFrame(keys | {"value": values})
        .group_by(*keys)
        .agg(value.min(), varies=value.max() > value.min() * (1 + _ROUNDING))
        .with_columns(total=value.sum().over("user"))
    )
