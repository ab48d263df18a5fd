"""The session world's click models, and its kernels compiled for each of them."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple, cast

import numpy as np

from slate_env.click_models.cascade import to_cascade_probs
from slate_env.click_models.multinomial_logit import to_choice_probs
from slate_env.click_models.position_based import to_position_probs
from slate_env.core.world import Step
from slate_env.numerics.arrays import Bools, Floats, Ids
from slate_env.numerics.compiled import F, inline_kernel, kernel
from slate_env.worlds import session_clicks, session_dynamics, session_oracle


class ClickModel(NamedTuple):
    """Compiled functions for the placeholders of these names in the kernels."""

    to_click_probs: Callable[[Floats, float], None]
    draw_clicks: Callable[[Floats, Floats], Bools]


class Kernels(NamedTuple):
    click_probs: Callable[..., Floats]
    step: Callable[..., Step]
    best_slates: Callable[..., Ids]


@inline_kernel
def _to_decayed_choice_probs(odds: Floats, decay: float) -> None:
    """A multinomial logit in which position i has decay^i of its weight."""
    examined = 1.0
    for i in range(len(odds)):
        odds[i] *= examined
        examined *= decay
    to_choice_probs(odds, 1.0)


@inline_kernel
def _draw_each(probs: Floats, uniforms: Floats) -> Bools:
    """Independent clicks."""
    clicks = np.empty(probs.shape, np.bool_)
    for row in range(len(probs)):
        for i in range(probs.shape[1]):
            clicks[row, i] = uniforms[row, i] < probs[row, i]
    return clicks


@inline_kernel
def _draw_one(probs: Floats, uniforms: Floats) -> Bools:
    """At most one click a slate, by inverse transform sampling with its first uniform."""
    clicks = np.empty(probs.shape, np.bool_)
    for row in range(len(probs)):
        below, uniform = 0.0, uniforms[row, 0]
        for i in range(probs.shape[1]):
            clicks[row, i] = (below <= uniform) & (uniform < below + probs[row, i])
            below += probs[row, i]
    return clicks


CLICK_MODELS = {
    "position": ClickModel(to_position_probs, _draw_each),
    "cascade": ClickModel(to_cascade_probs, _draw_one),
    "choice": ClickModel(_to_decayed_choice_probs, _draw_one),
}


@cache
def kernels_for(click_model: str) -> Kernels:
    to_click_probs, draw_clicks = CLICK_MODELS[click_model]
    click_probs = _specialised(session_clicks.click_probs, to_click_probs=to_click_probs)
    local_search = _specialised(session_oracle.local_search, to_click_probs=to_click_probs)
    return Kernels(
        click_probs,
        _specialised(session_dynamics.step, click_probs=click_probs, draw_clicks=draw_clicks),
        _specialised(session_oracle.best_slates, local_search=local_search),
    )


def _specialised(function: F, **callees: Callable[..., Any]) -> F:
    """A kernel of `function` in which these global names stand for other kernels.

    Numba's cache never finds a kernel again that takes another as an argument or from a closure.
    It files code by name, so the copy is named after its callees.
    """
    copy = FunctionType(function.__code__, function.__globals__ | callees)
    names = (callee.__qualname__ for callee in callees.values())
    copy.__qualname__ = ".".join((function.__qualname__, *names))
    return kernel(cast(F, copy))
