"""What a click rate that drifts in time means for a slate's value today."""

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive
from slate_env.numerics.arrays import Bools, Floats, Ids
from slate_env.response.id_model import IdModel

_STEEPEST = 8  # the ratio of the rates in two fifths of the rows


def drifts_along_rows(logs: Logs) -> bool:
    """Whether rows with no times seem to be in their order: each user's clicks rise or fall.

    Rows that were sorted by their clicks change more abruptly than any real rate does.
    """
    clicks, counts = logs.clicks.sum(axis=1), np.bincount(logs.users).clip(min=1)
    fifths = [part.mean() for part in np.array_split(clicks, 5)]
    if (
        logs.times is not None
        or max(fifths) > _STEEPEST * min(fifths)
        or np.diff(clicks).var() < clicks.var()
    ):
        return False
    residuals = clicks - (np.bincount(logs.users, clicks) / counts)[logs.users]
    products = residuals * np.linspace(-1, 1, len(logs))
    return any(clearly_positive(sign * products, logs, margin=3.5) for sign in (1, -1))


def first_over_last(model: IdModel, logs: Logs) -> float:
    """The ratio of the first logged slates' clicks then to what they would get at the end."""
    first = logs[: min(len(logs) // 20 + 1, 2000)]
    then = model.marginals(first.slates, first.users, None, model.logged_scores(first))
    return float(then.sum() / model.marginals(first.slates, first.users).sum())


def rate_trend_correction(
    model: IdModel, logs: Logs, slates: Ids, shown: Bools
) -> tuple[Floats, Floats]:
    """The (n_users,) mean and variance of a correction to the values of the users' slates.

    The model's trend scales each item's odds. A real one may scale its rate, as when idle visitors
    come and go, and for the best items the two differ. The logs say how much it is of each.
    """
    users, today = np.arange(len(slates)), model.moments(logs.slates, logs.users)[0]
    offsets = model.logged_scores(logs) - today
    counts = np.bincount(logs.slates.ravel(), minlength=logs.n_items).clip(min=1)
    usual = np.bincount(logs.slates.ravel(), offsets.ravel(), logs.n_items) / counts

    grid, some = (
        np.linspace(offsets.min(), offsets.max() + 1e-9, 9),
        slice(None, None, len(logs) // 2000 + 1),
    )
    levels = [
        model.marginals(logs.slates[some], logs.users[some], None, today[some] + x).mean()
        for x in grid
    ]

    def by_rate(slates: Ids, users: Ids, shown: Bools | None, offsets: Floats) -> Floats:
        """Each item's probability when it was logged, scaled as the mean rate has changed."""
        then = model.marginals(
            slates, users, shown, model.moments(slates, users)[0] + usual[slates]
        )
        then *= np.interp(offsets, grid, levels) / np.interp(usual[slates], grid, levels)
        return then

    by_odds = model.marginals(logs.slates, logs.users, None, today + offsets)
    gaps = by_rate(logs.slates, logs.users, None, offsets) - by_odds
    weights = gaps / (by_odds * (1 - by_odds) + 1e-9)
    precision = 4 + (weights * gaps).sum()  # of the share that is of rates, whose prior is ½ ± ½
    share = np.clip((2 + (weights * (logs.clicks - by_odds)).sum()) / precision, 0, 1)
    gap = by_rate(slates, users, shown, np.zeros(slates.shape)) - model.marginals(
        slates, users, shown
    )
    return share * gap.sum(axis=1), gap.sum(axis=1) ** 2 * (1 / precision + 0.25**2)
