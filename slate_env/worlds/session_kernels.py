"""The session world's compiled loops. `rules` holds its constants, at the places named here."""

import math

import numpy as np

from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.compiled import inline_kernel, kernel

CLICK_MODELS = ("position", "cascade", "choice")
MODEL, IGNORE_REPEATS, MAX_STEPS, MATCH, CLICKBAIT, BOREDOM, REDUNDANCY, DECAY = range(8)
DRIFT, FADE, RESTORE, FATIGUE = range(8, 12)
_POSITION, _CASCADE = 0, 1
_BASE = -3.0  # the appeal of an item of average quality that has nothing to do with the interest
_TIRING = 0.3  # the share of the way to 1 that a click moves its topic's boredom
_CRUMB = 1e-5  # of patience, which rounding can leave where none should be
_SHORTLIST = 4  # items for each position that the search tries, of those that appeal most alone


@inline_kernel
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for axis in range(len(second)):
        total += np.float64(first[axis]) * second[axis]
    return total


@inline_kernel
def _own_appeal(rules: Floats, state: Array, vector: Array, topic: int, quality: float) -> float:
    liking = rules[MATCH] * _dot(state, vector) - rules[CLICKBAIT] * quality
    return float(_BASE + liking - rules[BOREDOM] * state[len(vector) + topic])


@inline_kernel
def _to_chances(rules: Floats, odds: Floats) -> None:
    """From each position's exp(appeal) to its chance of a click, in place."""
    seen, total = 1.0, 1.0
    for i in range(len(odds)):
        if rules[MODEL] > _CASCADE:
            odds[i] *= seen
            total += odds[i]
        else:
            chance = odds[i] / (1 + odds[i])
            odds[i] = seen * chance
            seen *= 1 - chance * (rules[MODEL] == _CASCADE)
        seen *= rules[DECAY]
    for i in range(len(odds)):
        odds[i] /= total


@inline_kernel
def _appeal(rules: Floats, own: float, likeness: float, repeat: bool) -> float:
    appeal = min(own - rules[REDUNDANCY] * likeness, 300.0)
    silent = repeat & (rules[IGNORE_REPEATS] > 0)  # with "and", Numba would count references
    return -math.inf if silent else float(appeal)


@kernel
def click_probs(
    rules: Floats, embeddings: Array, topics: Ids, quality: Floats, states: Array, slates: Ids
) -> Floats:
    k, d = slates.shape[1], embeddings.shape[1]
    chances, shown = np.empty(slates.shape), np.empty((k, d))
    for row in range(len(slates)):
        for i in range(k):
            item, likeness, repeat = slates[row, i], 0.0, False
            for axis in range(d):
                shown[i, axis] = embeddings[item, axis]
            for j in range(i):
                likeness = max(likeness, _dot(shown[i], shown[j]))
                repeat |= slates[row, j] == item
            own = _own_appeal(rules, states[row], embeddings[item], topics[item], quality[item])
            chances[row, i] = _appeal(rules, own, likeness, repeat)
        for i in range(k):  # in the loop above, each call would wait for its sums
            chances[row, i] = math.exp(chances[row, i])
        _to_chances(rules, chances[row])
    return chances


@kernel
def step(
    rules: Floats,
    embeddings: Array,
    topics: Ids,
    quality: Floats,
    states: Array,
    slates: Ids,
    lots: Floats,
) -> tuple[Bools, Floats, Array, Bools, Bools]:
    """A state is the interest, each topic's boredom, the patience, the step, a slate and clicks."""
    (rows, k), d = slates.shape, embeddings.shape[1]
    chances = click_probs(rules, embeddings, topics, quality, states, slates)
    clicks, rewards, after = np.zeros((rows, k), np.bool_), np.zeros(rows), states.copy()
    terminated, truncated = np.empty(rows, np.bool_), np.empty(rows, np.bool_)
    at = states.shape[1] - 2 * k - 2  # where the patience is
    for row in range(rows):
        state, below = after[row], 0.0
        for topic in range(d, at):
            state[topic] *= 1 - rules[FADE]
        patience = state[at] - rules[FATIGUE]
        for i, item in enumerate(slates[row]):
            if rules[MODEL] == _POSITION:
                clicks[row, i] = lots[row, i] < chances[row, i]
            else:
                clicks[row, i] = below <= lots[row, 0] < below + chances[row, i]
                below += chances[row, i]
            state[at + 2 + i], state[at + 2 + k + i] = item, clicks[row, i]
            if clicks[row, i]:
                rewards[row] += 1
                patience += rules[RESTORE] * quality[item]
                state[d + topics[item]] += _TIRING * (1 - state[d + topics[item]])
                for axis in range(d):
                    state[axis] += rules[DRIFT] * (embeddings[item, axis] - state[axis])
                length = max(math.sqrt(_dot(state, state[:d])), 1e-30)
                for axis in range(d):
                    state[axis] /= length
        left = patience > _CRUMB and state[at] > 0
        state[at], state[at + 1] = min(patience, 1) if left else 0, state[at + 1] + 1
        terminated[row] = state[at] == 0
        truncated[row] = state[at + 1] >= rules[MAX_STEPS] and not terminated[row]
    return clicks, rewards, after, terminated, truncated


@kernel
def best_slates(
    rules: Floats,
    embeddings: Array,
    topics: Ids,
    quality: Floats,
    states: Array,
    worth: Floats,
    k: int,
) -> Ids:
    """Fill each position in turn from all items, then improve by single changes and swaps.

    Likeness only takes from an item, so it is worked out just for those that could lead.
    """
    n, slates = len(embeddings), np.empty((len(states), k), np.int64)
    own, alone, length = np.empty(n), np.empty(n), min(_SHORTLIST * k, n)
    for row, state in enumerate(states):
        for item in range(n):
            own[item] = _own_appeal(rules, state, embeddings[item], topics[item], quality[item])
            alone[item] = worth[item] / (1 + math.exp(-own[item]))
        listed = np.flatnonzero(alone >= -np.partition(-alone, length - 1)[length - 1])
        listed = listed[np.argsort(-alone[listed], kind="mergesort")[:length]]
        for i in range(k):
            best, top = 0, -np.inf
            for item in range(n):
                if max(alone[item], 0) * (1 + 1e-9) < top:
                    continue
                likeness, taken = 0.0, False
                for above in slates[row, :i]:
                    likeness = max(likeness, _dot(embeddings[item], embeddings[above]))
                    taken |= above == item
                odds = math.exp(_appeal(rules, own[item], likeness, taken))
                if worth[item] * odds / (1 + odds) > top:
                    best, top = item, worth[item] * odds / (1 + odds)
            slates[row, i] = best
        items = np.unique(np.concatenate((slates[row], listed)))
        places = np.searchsorted(items, slates[row])
        _improve(rules, embeddings[items], own[items], worth[items], places)
        slates[row] = items[places]
    return slates


@kernel
def _improve(rules: Floats, vectors: Array, own: Floats, worth: Floats, slate: Ids) -> None:
    m, k = len(own), len(slate)
    odds_below = np.empty((m, m + 1))  # of an item below another one, or below none
    for item in range(m):
        odds_below[item, m] = math.exp(_appeal(rules, own[item], 0.0, False))
        for above in range(m):
            likeness = max(_dot(vectors[item], vectors[above]), 0.0)
            odds_below[item, above] = math.exp(_appeal(rules, own[item], likeness, item == above))
    trial, chances, top, moved = slate.copy(), np.empty(k), -np.inf, True
    while moved:
        moved = False
        for position in range(k):
            for item in range(m):
                for i in range(k):
                    trial[i] = slate[position] if slate[i] == item else slate[i]
                trial[position] = item
                for i in range(k):
                    chances[i] = odds_below[trial[i], m]
                    for j in range(i):
                        chances[i] = min(chances[i], odds_below[trial[i], trial[j]])
                _to_chances(rules, chances)
                value = 0.0
                for i in range(k):
                    value += chances[i] * worth[trial[i]]
                if value > top + 1e-12:
                    slate[:], top, moved = trial, value, True
