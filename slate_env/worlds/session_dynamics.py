"""The session world's transition, compiled: draw the clicks, then update the user."""

import math

import numpy as np

from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.worlds.session_clicks import (
    DRIFT,
    FADE,
    FATIGUE,
    MAX_STEPS,
    RESTORE,
    click_probs,
    dot,
)

_BOREDOM_RATE = 0.3  # the share of the way to 1 that a click moves its topic's boredom
_EPSILON = 1e-5  # less patience than this is rounding error, and counts as none


def draw_clicks(probs: Floats, uniforms: Floats) -> Bools:
    """(B, k) clicks, from (B, k) probabilities and uniforms."""
    raise NotImplementedError("each click model supplies its own")


def step(
    params: Floats,
    embeddings: Array,
    topics: Ids,
    quality: Floats,
    states: Array,
    slates: Ids,
    uniforms: Floats,
) -> tuple[Bools, Floats, Array, Bools, Bools]:
    """The clicks, rewards, next states, terminations and truncations, from (B, k) uniforms.

    A state holds the interest, each topic's boredom, the patience, the step count, and the last
    slate and its clicks.
    """
    (rows, k), d = slates.shape, embeddings.shape[1]
    probs = click_probs(params, embeddings, topics, quality, states, slates)
    clicks, rewards, next_states = draw_clicks(probs, uniforms), np.zeros(rows), states.copy()
    terminated, truncated = np.empty(rows, np.bool_), np.empty(rows, np.bool_)
    at = states.shape[1] - 2 * k - 2  # where the patience is
    for row in range(rows):
        state = next_states[row]
        for topic in range(d, at):
            state[topic] *= 1 - params[FADE]
        patience = state[at] - params[FATIGUE]
        for i, item in enumerate(slates[row]):
            state[at + 2 + i], state[at + 2 + k + i] = item, clicks[row, i]
            if clicks[row, i]:
                rewards[row] += 1
                patience += params[RESTORE] * quality[item]
                state[d + topics[item]] += _BOREDOM_RATE * (1 - state[d + topics[item]])
                for axis in range(d):
                    state[axis] += params[DRIFT] * (embeddings[item, axis] - state[axis])
                length = max(math.sqrt(dot(state, state[:d])), 1e-30)
                for axis in range(d):
                    state[axis] /= length
        left = patience > _EPSILON and state[at] > 0
        state[at], state[at + 1] = min(patience, 1) if left else 0, state[at + 1] + 1
        terminated[row] = state[at] == 0
        truncated[row] = state[at + 1] >= params[MAX_STEPS] and not terminated[row]
    return clicks, rewards, next_states, terminated, truncated
