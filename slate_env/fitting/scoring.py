"""A fitted model's predictions for logs that it has not seen, whose ids may be new to it."""

from typing import NamedTuple

import numpy as np

from slate_env import streams
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Bools, Ids
from slate_env.numerics.counting import repeated
from slate_env.numerics.ids import ids_or_numbers, places_among
from slate_env.response.context import ContextModel
from slate_env.response.model import ResponseModel

_SIMULATED = 200_000  # slates, at least, by showing each logged one several times
_BLOCK = 2**16  # impressions at a time


class Predictions(NamedTuple):
    probs: Array  # (N, k)
    simulated: Bools  # (a multiple of N, k) clicks
    new_items: float  # the share of the impressions whose item the model lacks
    new_users: float  # and of the slates whose user it lacks


def require_same_size(logs: Logs, other: Logs) -> None:
    if other.slate_size != logs.slate_size or not len(other):
        raise ValueError(
            f"the logs to test on are {other}, and should have slates of {logs.slate_size}"
        )


def numbers_in(model: ResponseModel, logs: Logs) -> tuple[Ids, Ids]:
    """The slates and users as the model numbers their ids, with -1 for those that it lacks."""
    items = places_among(
        ids_or_numbers(logs.item_ids, logs.n_items), ids_or_numbers(model.item_ids, model.n_items)
    )
    if model.n_users == 1:
        return items[logs.slates], np.zeros_like(logs.users)
    users = places_among(
        ids_or_numbers(logs.user_ids, logs.n_users), ids_or_numbers(model.user_ids, model.n_users)
    )
    return items[logs.slates], users[logs.users]


def predict(model: ResponseModel, logs: Logs) -> Predictions:
    """An item or user that is new gets the population's effects. The paper's model has none."""
    slates, users = numbers_in(model, logs)
    if not isinstance(model, ContextModel) and min(slates.min(), users.min()) < 0:
        logs.align(model)  # names the id
    clickable = (
        ~repeated(logs.slates) if model.repeats == "ignore" else np.ones(slates.shape, np.bool_)
    )
    copies, height = (
        min(-(-_SIMULATED // len(logs)), 100),
        _BLOCK // model.floats_per_slate * 16 + 1,
    )
    own = streams.for_purpose(0, "traffic", copies * len(logs)).reshape(copies, len(logs))
    probs, simulated = np.empty(slates.shape), np.empty((copies, *slates.shape), np.bool_)
    for rows in (slice(at, at + height) for at in range(0, len(logs), height)):
        if isinstance(model, ContextModel):
            clicking = model.as_click_model
            scores, satisfaction = model.scores_with_strangers(slates[rows], users[rows])
            probs[rows] = clicking.marginals(scores, clickable[rows], satisfaction)
            for copy, seeds in zip(simulated, own, strict=True):
                uniforms = streams.uniforms(seeds[rows], model.slate_size)
                copy[rows] = clicking.draw(scores, uniforms, clickable[rows], satisfaction)
        else:
            probs[rows] = model.click_probs_among(slates[rows], users[rows], clickable[rows])
            for copy, seeds in zip(simulated[:10], own, strict=False):
                copy[rows] = model.draw_clicks_among(
                    slates[rows], users[rows], seeds[rows], clickable[rows]
                )
    simulated = simulated if isinstance(model, ContextModel) else simulated[:10]
    return Predictions(
        probs, np.concatenate(simulated), float((slates < 0).mean()), float((users < 0).mean())
    )
