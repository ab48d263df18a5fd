"""Logs from shop visits, cut into slates as in section 4.2 of the List-CVAE paper."""

import math

import numpy as np

from slate_env import streams
from slate_env.core.world import MAX_SLATE_SIZE
from slate_env.importing.ordering import first_in_group, in_whole_runs
from slate_env.importing.reading import Reading
from slate_env.importing.table import Account
from slate_env.importing.visits import Visits, read_visits
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Bools
from slate_env.numerics.checks import real_number, whole_number
from slate_env.numerics.counting import renumber
from slate_env.storage.files import PathLike


def import_sessions(
    clicks: PathLike,
    buys: PathLike | None = None,
    *,
    slate_size: int = 5,
    keep_repeats: bool = False,
    max_items: int = 10_000,
    max_empty_share: float = 1.0,
    seed: int = 0,
    reading: Reading | None = None,
) -> tuple[Logs, Account]:
    """Cut each visit's clicks into slates, whose responses are whether the item was bought.

    Args:
        clicks: A table of session and item, with time and bought if it has them.
        buys: A table of session and item, in place of a bought column.
        slate_size: The clicks in a slate. Those left over at a visit's end are dropped.
        keep_repeats: Keep an item's later clicks in a visit, and count its purchase for each.
        max_items: Keep the slates whose items are all among this many, the most bought.
        max_empty_share: Drop slates with no purchase, at random, down to this share. The paper
            has 0.5. It raises the rate of purchases, in the logs and in all that is fitted to them.
        seed: Fixes that draw.
        reading: Column names, and answers to what the file leaves open.
    """
    k = whole_number("slate_size", slate_size, 1, MAX_SLATE_SIZE)
    whole_number("max_items", max_items, 1)
    real_number("max_empty_share", max_empty_share, 0, 1)
    whole_number("seed", seed, 0)
    account = Account()
    found = read_visits(clicks, buys, reading or Reading(), account, markets=False)
    if not found.bought.any():
        raise ValueError(
            f"no click in {clicks} led to a purchase: it needs a bought column, or --buys FILE. "
            "Clicks alone serve slate-bench embed"
        )

    first = first_in_group(found.visits, found.items)
    rows = np.arange(len(first)) if keep_repeats else np.flatnonzero(first)
    account.add("dropped: repeat clicks on an item in a visit", len(first) - len(rows))
    whole = in_whole_runs(found.visits[rows], k)
    account.add(f"dropped: clicks left over from groups of {k}", len(rows) - whole.sum())
    if k > 2 and 2 * whole.sum() < len(rows):
        pairs = in_whole_runs(found.visits[rows], 2)
        account.add("with --slate-size 2, that would be", len(rows) - pairs.sum())
    slates = rows[whole].reshape(-1, k)
    account.add("slates cut", len(slates))

    common = _most_bought(found, first, max_items)[found.items[slates]].all(axis=1)
    account.add(
        f"dropped: slates with an item outside the {max_items:,} most bought", (~common).sum()
    )
    slates = slates[common]
    if max_empty_share < 1:
        kept = _thinned(found.bought[slates].sum(axis=1) > 0, max_empty_share, seed)
        what = f"dropped: slates with no purchase, past a share of {max_empty_share:g}"
        account.add(what, (~kept).sum())
        slates = slates[kept]
    if not len(slates):
        steps = "; ".join(f"{what}: {count:,}" for what, count in account.lines[-5:])
        raise ValueError(f"no slate is left of {clicks} ({steps})")

    items, numbers = renumber(found.items[slates].astype(np.int64), len(found.item_ids))
    visits, item_ids = found.visits[slates[:, 0]], found.item_ids[items]
    return Logs(numbers, found.bought[slates], visits=visits, item_ids=item_ids), account


def _most_bought(found: Visits, first: Bools, count: int) -> Bools:
    """Whether each item is among those that the most visits bought. Ties go to the most clicked."""
    n = len(found.item_ids)
    clicks = np.bincount(found.items, minlength=n) - np.bincount(found.items[~first], minlength=n)
    purchases = np.bincount(found.items[first & found.bought], minlength=n)
    chosen = np.zeros(n, np.bool_)
    chosen[np.lexsort((-clicks, -purchases))[:count]] = True
    return chosen


def _thinned(with_purchase: Array, share: float, seed: int) -> Bools:
    empty = np.flatnonzero(~with_purchase)
    room = with_purchase.sum() * share / (1 - share) + 1e-9
    keys = streams.for_purpose(seed, "thinning", len(empty))
    kept = with_purchase.copy()
    kept[empty[np.argsort(keys)[: math.floor(room)]]] = True
    return kept
