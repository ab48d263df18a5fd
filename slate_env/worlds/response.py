"""A world that answers as a fitted response model does."""

import dataclasses
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.arrays import Array, Bools, Floats, Ids
from slate_env.checks import whole_number
from slate_env.files import PathLike
from slate_env.response import paper
from slate_env.response.distilled import distilled
from slate_env.response.model import ResponseModel
from slate_env.streams import Streams
from slate_env.worlds.ascent import ascend, best_of_all
from slate_env.worlds.world import MAX_ITEMS, OneStepWorld, Optimum, Repeats, Step

_LARGEST_DISTILLED = 1000  # items; a million slates say too little about more
_BLOCK_FLOATS = 2**16  # in one layer at a time
_ENUMERATION_LIMIT = 200_000  # slates, over all users
_SEARCH_BUDGET = 200_000  # slates in one sweep from every start, over all users


class ResponseWorld(OneStepWorld):
    """`SlateResponse-v0`: the clicks are one draw from a model's softmax over the 2^k responses.

    Spaces:
        The action is `MultiDiscrete([n_items] * slate_size)`. The observation is the user's id.

    Reward:
        The number of clicks.

    Episode end:
        Terminated after one slate.

    Arguments:
        model: A model's file. With none, the simulator is distilled on first use and cached.
        n_items: More than the model has grows the catalogue: each new item is an original with
            N(0, 0.01·I) added to its embedding. With no model, the simulator gets this many items
            (100 by default), and is grown from 1,000.
        slate_size, n_users: With no model, the simulator's: 10 and 1 by default.
        repeats: With "ignore", only an item's first place in a slate can be clicked.
        world_seed: Fixes the new items, and with no model the simulator.
    """

    def __init__(
        self,
        model: PathLike | ResponseModel | None = None,
        n_items: int | None = None,
        slate_size: int | None = None,
        n_users: int | None = None,
        repeats: Repeats = "allow",
        world_seed: int = 0,
    ) -> None:
        self.world_seed = whole_number("world_seed", world_seed, 0)
        if model is None:
            sizes = zip((n_items, slate_size, n_users), (100, 10, 1), strict=True)
            n, k, users = (default if size is None else size for size, default in sizes)
            super().__init__(n, k, users, repeats)  # checks them before the long fit
            model = distilled(min(n, _LARGEST_DISTILLED), k, users, world_seed)
        elif not isinstance(model, ResponseModel):
            model = ResponseModel.load(model)
        for name, size in {"slate_size": slate_size, "n_users": n_users}.items():
            if size not in (None, getattr(model, name)):
                raise ValueError(f"this model's {name} is {getattr(model, name)}, got {size!r}")
        if n_items is not None:
            model = _grown(
                model, whole_number("n_items", n_items, model.n_items, MAX_ITEMS), world_seed
            )
        super().__init__(model.n_items, model.slate_size, model.n_users, repeats)
        self.model, self.item_ids = model, model.item_ids
        self._responses = paper.responses(self.slate_size)
        self._block = max(_BLOCK_FLOATS // max(len(self._responses), paper.HIDDEN), 64)

    def optimum(self) -> Optimum:
        """Enumerate where that is cheap; else climb from several random slates."""
        n, k, users = self.n_items, self.slate_size, np.arange(self.n_users)
        exact = n**k * self.n_users <= _ENUMERATION_LIMIT or k == 1 or n == 1
        n_starts = min(max(_SEARCH_BUDGET // (n * k * self.n_users), 1), 16)
        starts = random.integers(random.for_purpose(0, "starts", n_starts), n, k)

        def best_for(user: ArrayLike) -> Ids:
            def value(slates: Ids) -> Floats:
                return self.expected_reward(slates, user)

            if exact:
                return best_of_all(value, n, k)
            peaks = np.array([ascend(value, n, start) for start in starts])
            best: Ids = peaks[value(peaks).argmax()]
            return best

        slates = np.array([best_for(user) for user in users])
        return Optimum(slates, self.expected_reward(slates, users), exact)

    def _click_probs(self, slates: Ids, users: Ids) -> Floats:
        def marginals(odds: Array, _: slice) -> Array:
            probs: Array = odds @ self._responses / odds.sum(axis=1, keepdims=True)
            return probs.clip(max=1)

        return self._per_position(slates, users, marginals, np.float64)

    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        draws = random.uniforms(streams, 1)

        def drawn(odds: Array, rows: slice) -> Array:
            edges = odds.cumsum(axis=1, dtype=np.float64)
            numbers: Ids = (edges > draws[rows] * edges[:, -1:]).argmax(axis=1)
            return self._responses.take(numbers, axis=0)

        clicks: Bools = self._per_position(slates, states, drawn, np.bool_)
        return clicks, clicks.sum(axis=1, dtype=np.float64), states, True, False

    def _per_position(
        self, slates: Ids, users: Ids, reduce: Callable[[Array, slice], Array], dtype: type
    ) -> Array:
        """(B, k) values, reduced from the (B, 2^k) odds one block at a time."""
        values: Array = np.empty(slates.shape, dtype)
        for start in range(0, len(slates), self._block):
            rows = slice(start, start + self._block)
            values[rows] = reduce(self.model.odds(slates[rows], users[rows]), rows)
        if self.repeats == "ignore":
            for position in range(1, self.slate_size):
                values[
                    (slates[:, :position] == slates[:, position, None]).any(axis=1), position
                ] = 0
        return values


def _grown(model: ResponseModel, n_items: int, seed: int) -> ResponseModel:
    """New item i descends from original i mod n, and has that one's id in the log."""
    if n_items == model.n_items:
        return model
    parents = np.arange(n_items) % model.n_items
    items = model.weights["items"].take(parents, axis=0)
    new = items[model.n_items :]
    # RandomState's numbers are the same in every version of NumPy; Generator's may change.
    rng = np.random.RandomState(int(random.for_purpose(seed, "growth")[0]) >> 32)
    for block in np.array_split(new, len(new) // 65_536 + 1):
        block[:] = paper.unit(block + rng.normal(0, 0.1, block.shape))
    item_ids = None if model.item_ids is None else model.item_ids[parents]
    return dataclasses.replace(model, weights=model.weights | {"items": items}, item_ids=item_ids)
