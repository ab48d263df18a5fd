"""From logs to a response model, with its held-out evaluation."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from slate_env.core.world import Repeats
from slate_env.fitting.baselines import baseline_probs
from slate_env.fitting.exploitation import Exploit, check_exploitation
from slate_env.logs.limits import limits_of, refuse_unusable, shown_items
from slate_env.logs.logs import Logs
from slate_env.logs.splits import hold_out, split
from slate_env.logs.visits import clearly_positive, standard_error
from slate_env.numerics.checks import one_of, whole_number
from slate_env.response import paper
from slate_env.response.metrics import Metrics, click_metrics, slate_losses
from slate_env.response.model import ResponseModel
from slate_env.training.context import fit_context_model
from slate_env.training.paper import fit_paper_model
from slate_env.worlds.response import ResponseWorld

Kind: TypeAlias = Literal["context", "paper"]


@dataclass(frozen=True)
class Fit:
    """A fitted model and its evaluation."""

    model: ResponseModel
    sizes: tuple[int, int, int]  # slates in the training, validation and test sets
    measures: dict[str, Metrics]  # on the test set: the model's, then the two baselines'
    observed: float  # responses per slate in the test set
    lead: tuple[float, float]  # the log-loss gained on the better baseline, and its standard error
    beats_position: bool  # whether it is significantly better than the position-only baseline
    exploit: Exploit | None
    pairs_shown: int  # distinct pairs of user and item

    def figures(self) -> dict[str, Any]:
        """The evaluation as plain values, for JSON."""
        sets = self.model.candidates
        return {
            "slates": dict(zip(("training", "check", "held_out"), self.sizes, strict=True)),
            "held_out": {name: found._asdict() for name, found in self.measures.items()},
            "observed": self.observed,
            "lead": self.lead[0],
            "lead_standard_error": self.lead[1],
            "beats_position": self.beats_position,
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
    steps: int | None = None,
    repeats: Repeats | None = None,
    candidates: bool | None = None,
    exploit_check: bool = True,
    seed: int = 0,
    device: str = "cpu",
    advance: Callable[[float], object] = float,
) -> Fit:
    """Fit a response model, and evaluate it on a test set of held-out visits.

    Args:
        logs: The data. Every split keeps the slates of a visit together.
        kind: "context", or the "paper"'s softmax over 2^k responses.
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
    whole_number("seed", seed, 0, 2**63 - 1)
    refuse_unusable(logs)
    if steps is not None:
        whole_number("steps", steps, 2)
    rule, sets = limits_of(logs, repeats, candidates)

    def fitted(training: Logs, validation: Logs, share: float) -> ResponseModel:
        model = _fit(
            kind, training, validation, steps, seed, device, lambda done: advance(share * done)
        )
        return dataclasses.replace(model, user_ids=logs.user_ids, repeats=rule, candidates=sets)

    # The names of the splits seed them, so they never change.
    rest, test = hold_out(logs, seed, "test")
    training, validation = hold_out(rest, seed, "check", share=1 / 9)
    if not all(part.clicks.any() for part in (training, validation, test)):
        raise ValueError(
            f"these logs have too few positive responses to hold any out: {logs.clicks.sum():,}"
        )
    model = fitted(training, validation, 0.5 if exploit_check else 1)
    unrestricted = ResponseWorld(dataclasses.replace(model, repeats="allow", candidates=None))
    probs = {f"{kind} model": unrestricted.click_probs(test.slates, test.users)}
    probs |= baseline_probs(training, validation, test)
    ours, *others = (slate_losses(found, test.clicks) for found in probs.values())
    gains = min(others, key=np.mean) - ours

    exploit = None
    if exploit_check:
        halves = split(logs, 0.5, seed, "twins")
        models = [fitted(*hold_out(half, seed, "check"), 0.25) for half in halves]
        exploit = check_exploitation(models, logs)
    return Fit(
        model,
        (len(training), len(validation), len(test)),
        {name: click_metrics(found, test.clicks) for name, found in probs.items()},
        float(test.clicks.sum() / len(test)),
        (float(gains.mean()), standard_error(gains, test)),
        clearly_positive(others[-1] - ours, test),
        exploit,
        len((sets or shown_items(logs)).items),
    )


def _fit(
    kind: Kind,
    training: Logs,
    validation: Logs,
    steps: int | None,
    seed: int,
    device: str,
    advance: Callable[[float], object],
) -> ResponseModel:
    fit = fit_context_model if kind == "context" else _fit_in_equal_stages
    usual = 1500 if kind == "context" else 8000
    return fit(
        training,
        validation,
        steps=steps or usual,
        stop_early=steps is None,
        seed=seed,
        device=device,
        advance=advance,
    )


def _fit_in_equal_stages(
    training: Logs, validation: Logs, *, steps: int, **options: Any
) -> ResponseModel:
    """Real clicks are strongly correlated, so the joint softmax gets half of the steps."""
    return fit_paper_model(
        training,
        validation,
        steps=steps - steps // 2,
        joint_steps=steps // 2,
        batch_size=128,
        **options,
    )
