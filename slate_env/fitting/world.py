"""From logs to a response model, with the evidence of how far to trust it."""

import dataclasses
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from slate_env.core.world import Repeats
from slate_env.logs.limits import limits_of, refuse_unusable, shown_items
from slate_env.logs.logs import Logs
from slate_env.logs.splits import hold_out, split
from slate_env.logs.visits import clearly_positive, standard_error
from slate_env.numerics.arrays import Array, Floats
from slate_env.numerics.checks import one_of, whole_number
from slate_env.numerics.counting import renumber
from slate_env.response import paper, table
from slate_env.response.measures import Measures, measure, slate_losses
from slate_env.response.model import ResponseModel
from slate_env.training.context import fit_context_model
from slate_env.training.paper import fit_paper_model
from slate_env.worlds.response import ResponseWorld

Kind: TypeAlias = Literal["context", "paper"]
_EXPLOITED_USERS = 20  # those with the most slates
_PRIORS = (1, 3, 10, 30, 100, 300, 1000, 1e9)  # to try for the table, in impressions


class Exploit(NamedTuple):
    """Responses a slate, by twins that were fitted to the two halves of the visits."""

    claimed: float  # for a twin's best slate, by that twin
    confirmed: float  # for the same slate, by the other twin
    logged: float  # that the logs' own slates got


@dataclass(frozen=True)
class Fit:
    model: ResponseModel
    sizes: tuple[int, int, int]  # slates for training, for choices while fitting, and for the test
    measures: dict[str, Measures]  # on the test: the model's, then the two tables'
    observed: float  # responses a slate in the test
    lead: tuple[float, float]  # the fall in log-loss from the better table, and its standard error
    beats_position: bool  # whether it clearly knows more than each position's rate
    exploit: Exploit | None
    pairs_shown: int  # of user and item

    def figures(self) -> dict[str, Any]:
        """As plain values."""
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
    """Fit a model, and test it on visits that the fit never saw.

    Args:
        logs: Slates of one visit stay on one side of every split.
        kind: "context", or the "paper"'s softmax over 2^k responses.
        steps: Take just this many steps of gradient descent. By default, it stops early. Either
            way, the weights that are kept are those that did best on held-out visits.
        repeats, candidates: Overrule what the logs say of repeats, and of users' short lists.
        exploit_check: Also fit twins to the two halves of the visits. It doubles the time.
        seed: Fixes the splits and the first weights.
        device: Where the network trains.
        advance: Is told the share of the work that is done, as it goes.
    """
    if one_of("model", kind, ("context", "paper")) == "paper":
        paper.responses(logs.slate_size)
    whole_number("seed", seed, 0, 2**63 - 1)
    refuse_unusable(logs)
    if steps is not None:
        whole_number("steps", steps, 2)
    rule, sets = limits_of(logs, repeats, candidates)

    def fitted(training: Logs, check: Logs, share: float) -> ResponseModel:
        model = _fit(kind, training, check, steps, seed, device, lambda done: advance(share * done))
        return dataclasses.replace(model, user_ids=logs.user_ids, repeats=rule, candidates=sets)

    rest, test = hold_out(logs, seed, "test")
    training, check = hold_out(rest, seed, "check", share=1 / 9)
    if not all(part.clicks.any() for part in (training, check, test)):
        raise ValueError(
            f"these logs have too few positive responses to hold any out: {logs.clicks.sum():,}"
        )
    model = fitted(training, check, 0.5 if exploit_check else 1)
    unlimited = ResponseWorld(dataclasses.replace(model, repeats="allow", candidates=None))
    chances = {f"{kind} model": unlimited.click_probs(test.slates, test.users)}
    chances |= _tables(training, check, test)
    ours, *others = (slate_losses(found, test.clicks) for found in chances.values())
    gains = min(others, key=np.mean) - ours

    exploit = None
    if exploit_check:
        halves = split(logs, 0.5, seed, "twins")
        exploit = _exploit([fitted(*hold_out(h, seed, "check"), 0.25) for h in halves], logs)
    return Fit(
        model,
        (len(training), len(check), len(test)),
        {name: measure(found, test.clicks) for name, found in chances.items()},
        float(test.clicks.sum() / len(test)),
        (float(gains.mean()), standard_error(gains, test)),
        clearly_positive(others[-1] - ours, test),
        exploit,
        len((sets or shown_items(logs)).items),
    )


def _fit(
    kind: Kind,
    training: Logs,
    check: Logs,
    steps: int | None,
    seed: int,
    device: str,
    advance: Callable[[float], object],
) -> ResponseModel:
    fit = fit_context_model if kind == "context" else _fit_in_equal_stages
    usual = 1500 if kind == "context" else 8000
    return fit(
        training,
        check,
        steps=steps or usual,
        stop_early=steps is None,
        seed=seed,
        device=device,
        advance=advance,
    )


def _fit_in_equal_stages(
    training: Logs, check: Logs, *, steps: int, **options: Any
) -> ResponseModel:
    """Real responses depend much on each other, so the free softmax gets half of the steps."""
    return fit_paper_model(
        training, check, steps=steps - steps // 2, joint_steps=steps // 2, batch_size=128, **options
    )


def _tables(training: Logs, check: Logs, test: Logs) -> dict[str, Array]:
    """The test's chances by the two tables. The check chooses the second one's smoothing."""
    everything = np.concatenate([part.slates for part in (training, check, test)])
    items, slates = renumber(everything, training.n_items)
    seen, checked, tested = np.split(slates, np.cumsum([len(training), len(check)]))
    counts = table.cell_counts(seen, training.clicks, len(items))
    prior = np.tile(table.position_rates(training.clicks), (len(items), 1))

    def chances(slates: Array, weights: tuple[float, float]) -> Floats:
        return table.smoothed_rates(*counts, prior, *weights)[slates, np.arange(test.slate_size)]

    best = min(
        itertools.product(_PRIORS, _PRIORS),
        key=lambda weights: slate_losses(chances(checked, weights), check.clicks).mean(),
    )
    return {
        "item × position table": chances(tested, best),
        "position only": np.broadcast_to(prior[0], tested.shape),
    }


def _exploit(twins: list[ResponseModel], logs: Logs) -> Exploit:
    counts = np.bincount(logs.users)
    users = np.argsort(-counts, kind="stable")[: min(_EXPLOITED_USERS, np.count_nonzero(counts))]
    claimed, confirmed = [], []
    for one, other in itertools.permutations(map(ResponseWorld, twins)):
        best = one.optimum_for(users)
        claimed.append(best.rewards)
        confirmed.append(other.expected_reward(best.slates, users))
    logged = np.bincount(logs.users, logs.clicks.sum(axis=1))[users] / counts[users]
    return Exploit(*(float(np.mean(values)) for values in (claimed, confirmed, logged)))
