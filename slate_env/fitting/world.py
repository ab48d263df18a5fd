"""From logs to a response model, with its held-out evaluation."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from slate_env.click_models.registry import CLICK_MODELS
from slate_env.core.world import Repeats
from slate_env.fitting.evaluation import Evaluation
from slate_env.fitting.exploitation import Exploit, check_exploitation
from slate_env.fitting.recipe import Recipe
from slate_env.fitting.scoring import require_same_size
from slate_env.logs.limits import (
    limits_of,
    refuse_partial_or_requests,
    refuse_unusable,
    shown_items,
)
from slate_env.logs.logs import Logs
from slate_env.logs.splits import hold_out, split
from slate_env.numerics.checks import one_of, whole_number
from slate_env.response import paper
from slate_env.response.metrics import perplexity
from slate_env.response.model import ResponseModel
from slate_env.training.click_selection import ClickSelection
from slate_env.training.id_objective import Design

Kind: TypeAlias = Literal["context", "paper"]


class ClickModelScore(NamedTuple):
    """Of a click model with effects by id alone, on the held-out slates."""

    log_likelihood: float  # of a whole response, in nats
    perplexity: float


@dataclass(frozen=True)
class Fit(Evaluation):
    """A fitted model, and its evaluation before it saw the test set."""

    model: ResponseModel
    sizes: tuple[int, int, int]  # slates in the training, validation and test sets
    other_logs: Evaluation | None  # of the final model, on logs that were given for that
    click_models: dict[str, ClickModelScore]
    exploit: Exploit | None
    pairs_shown: int  # distinct pairs of user and item

    def figures(self) -> dict[str, Any]:
        """The evaluation as plain values, for JSON."""
        sets, other = self.model.candidates, self.other_logs
        return {
            "slates": dict(zip(("training", "check", "held_out"), self.sizes, strict=True)),
            **super().figures(),
            "test": other and {"slates": other.slates, **other.figures()},
            "click_model": self.model.click_model,
            "click_models": {name: own._asdict() for name, own in self.click_models.items()},
            "verdict": self.model.verdict,
            "parts": self.model.parts,
            "repeats": self.model.repeats,
            "candidates": sets and len(sets.items),
            "pairs_shown": self.pairs_shown,
            "exploit": self.exploit and self.exploit._asdict(),
        }


def fit_world(
    logs: Logs,
    kind: Kind = "context",
    *,
    click_model: str | None = None,
    test: Logs | None = None,
    steps: int | None = None,
    repeats: Repeats | None = None,
    candidates: bool | None = None,
    exploit_check: bool = True,
    seed: int = 0,
    device: str = "cpu",
    advance: Callable[[float], object] = float,
) -> Fit:
    """Fit a response model, and evaluate it on held-out visits: with times, the latest.

    Args:
        logs: The data. Every split keeps the slates of a visit together.
        kind: "context", or the "paper"'s softmax over 2^k responses.
        click_model: Its name. By default, the one with the best held-out likelihood.
        test: Other logs to score the final model on. They are matched by their own ids.
        steps: Take exactly this many steps of gradient descent. By default, it stops early. Either
            way, the weights that are kept are those that did best on the validation set.
        repeats, candidates: Override the rule for repeats, and whether each user has a candidate
            set. By default both are inferred from the logs.
        exploit_check: Also fit a model to each half of the visits, to measure how far each
            overrates its own best slate. It doubles the time.
        seed: Fixes the splits and the initial weights.
        device: Where the network trains.
        advance: Called with each fraction of the work as it is done.
    """
    if one_of("model", kind, ("context", "paper")) == "paper":
        paper.responses(logs.slate_size)
    if (
        click_model is not None
        and one_of("click_model", click_model, CLICK_MODELS)
        and kind == "paper"
    ):
        raise ValueError(
            "the paper's model is a softmax over whole responses, and takes no click model"
        )
    whole_number("seed", seed, 0, 2**63 - 1)
    refuse_unusable(logs)
    if test is not None:
        require_same_size(logs, test)
        refuse_partial_or_requests(test)
    if steps is not None:
        whole_number("steps", steps, 2)
    began, (rule, sets) = time.perf_counter(), limits_of(logs, repeats, candidates)

    # The names of the splits seed them, so they never change.
    rest, held_out = hold_out(logs, seed, "test")
    training, validation = hold_out(rest, seed, "check", share=1 / 9, latest=False)
    if not all(part.clicks.any() for part in (training, validation, held_out)):
        raise ValueError(
            f"these logs have too few positive responses to hold any out: {logs.clicks.sum():,}"
        )
    selection = ClickSelection(rest, rule, seed) if kind == "context" else None
    recipe = Recipe(selection, rule, sets, steps, seed, device, advance)
    model = recipe.best(click_model, training, validation, 0.5 if exploit_check else 1)
    evaluation = Evaluation.of(model, training, validation, held_out)
    final = recipe.brought_up_to_date(model, logs)
    final = replace(
        final,
        verdict=evaluation.verdict,
        can_rank=evaluation.beats_position,
        seconds=time.perf_counter() - began,
    )

    exploit = None
    if exploit_check:
        halves = split(logs, 0.5, seed, "twins", latest=False)
        twins = [recipe.like(model, half, 0.25) for half in halves]
        exploit = check_exploitation(twins, logs)
    other_logs = None
    if test is not None:
        other_logs = Evaluation.of(final, *hold_out(logs, seed, "check", latest=False), test)
    return Fit(
        **vars(evaluation),
        model=final,
        sizes=(len(training), len(validation), len(held_out)),
        other_logs=other_logs,
        click_models=_click_model_scores(selection, Design(held_out, rule)) if selection else {},
        exploit=exploit,
        pairs_shown=len((sets or shown_items(logs)).items),
    )


def _click_model_scores(selection: ClickSelection, held_out: Design) -> dict[str, ClickModelScore]:
    scores, logs = {}, held_out.logs
    for name in CLICK_MODELS:
        model = selection.model(name)
        probs = model.marginals(logs.slates, logs.users, held_out.clickable)
        likelihood = float(np.mean(held_out.log_likelihoods(model)))
        scores[name] = ClickModelScore(likelihood, perplexity(probs, logs.clicks))
    return scores
