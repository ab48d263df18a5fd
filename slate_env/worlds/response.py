"""A world whose clicks come from a fitted response model."""

import functools

import numpy as np

from slate_env import streams as random
from slate_env.core.world import MAX_ITEMS, OneStepWorld, Optimum, Repeats, Step
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.checks import whole_number
from slate_env.numerics.counting import repeated
from slate_env.response.model import ResponseModel
from slate_env.search.ascent import Value, coordinate_ascent, replacement_values
from slate_env.search.beam import exhaustive_search
from slate_env.storage.files import PathLike
from slate_env.streams import Streams
from slate_env.worlds.distilled import distilled

_LARGEST_DISTILLED = 1000  # items; a million slates say too little about more
_BLOCK_FLOATS = 2**16  # activations of one layer at a time
_ENUMERATION_LIMIT = 200_000  # slates, over all users
_SEARCH_BUDGET = 200_000  # slates in one sweep from every start, over all users
_PARENTS = 16  # original items for each position, whose descendants the search tries


class ResponseWorld(OneStepWorld):
    """`SlateResponse-v0`: clicks are drawn from a response model that was fitted to logs.

    Spaces:
        The action is `MultiDiscrete([n_items] * slate_size)`. The observation is the user's id.

    Reward:
        The number of clicks.

    Episode end:
        Terminated after one slate.

    Arguments:
        model: A model's file. With none, it is the distilled simulator, whose weights ship for the
            default arguments. For others they are fitted on first use, and cached.
        n_items: More than the model has grows the catalogue: each new item is an original with
            N(0, 0.01·I) added to its embedding, and the embeddings become public `item_features`.
            With no model, the simulator gets this many items (100 by default), and is grown from
            1,000.
        slate_size, n_users: With no model, the simulator's: 10 and 1 by default.
        repeats: With "ignore", only an item's first position in a slate can be clicked. That is
            the default where the model's logs held no repeats.
        world_seed: Fixes the new items, and with no model the simulator.
    """

    def __init__(
        self,
        model: PathLike | ResponseModel | None = None,
        n_items: int | None = None,
        slate_size: int | None = None,
        n_users: int | None = None,
        repeats: Repeats | None = None,
        world_seed: int = 0,
    ) -> None:
        self.world_seed = whole_number("world_seed", world_seed, 0)
        if model is None:
            given = zip((n_items, slate_size, n_users), (100, 10, 1), strict=True)
            n, k, users = (default if size is None else size for size, default in given)
            super().__init__(n, k, users, repeats or "allow")  # checks them before the long fit
            model = distilled(min(n, _LARGEST_DISTILLED), k, users, world_seed)
        elif not isinstance(model, ResponseModel):
            model = ResponseModel.load(model)
        for name, size in {"slate_size": slate_size, "n_users": n_users}.items():
            if size not in (None, getattr(model, name)):
                raise ValueError(f"this model's {name} is {getattr(model, name)}, got {size!r}")
        self._n_originals = model.n_items
        if n_items is not None:
            n_items = whole_number("n_items", n_items, model.n_items, MAX_ITEMS)
            model = model.grown(n_items, world_seed)
        sizes = model.n_items, model.slate_size, model.n_users
        super().__init__(*sizes, model.repeats if repeats is None else repeats)
        self.model, self.item_ids, self.user_ids = model, model.item_ids, model.user_ids
        self.candidates = model.candidates and model.candidates.checked(self.n_items, self.n_users)
        if self.n_items > self._n_originals:  # no logs could show each of so many items
            self.item_features = model.weights["items"].view()
            self.item_features.flags.writeable = False
        self._block = max(_BLOCK_FLOATS // model.floats_per_slate, 64)

    def optimum(self) -> Optimum:
        return self.optimum_for(self._all_users())

    def optimum_for(self, users: Ids) -> Optimum:
        """The optimum for the (B,) `users`: exhaustive if that is cheap, else coordinate ascent."""
        k, everything = self.slate_size, np.arange(self.n_items)
        sets = [self.candidates[user] if self.candidates else everything for user in users]
        exact = k == 1 or sum(len(items) ** k for items in sets) <= _ENUMERATION_LIMIT
        slates = np.empty((len(users), k), np.int64)
        for slate, user, items in zip(slates, users, sets, strict=True):
            value = functools.partial(self.expected_reward, users=user)
            slate[:] = (
                exhaustive_search(value, items, k)
                if exact
                else self._local_optimum(value, items, len(sets))
            )
        return Optimum(slates, self.expected_reward(slates, users), exact)

    def _local_optimum(self, value: Value, items: Ids, n_searches: int) -> Ids:
        """Search the original items, and then the descendants of the best of them."""
        k, swap = self.slate_size, self.repeats == "ignore"
        originals = items[: np.searchsorted(items, self._n_originals)]
        n_starts = min(max(_SEARCH_BUDGET // (len(originals) * k * n_searches), 1), 16)
        starts = random.integers(random.for_purpose(0, "starts", n_starts), len(originals), k)
        best = coordinate_ascent(value, originals, originals[starts], swap)
        if len(originals) == len(items):
            return best
        values = np.concatenate(
            [replacement_values(value, originals, best[None], i, False) for i in range(k)]
        )
        near = originals[np.argsort(-values, axis=1)[:, :_PARENTS]]
        descendants = items[np.isin(items % self._n_originals, np.append(near, best))]
        descendants = descendants[: _SEARCH_BUDGET // 2]  # with few originals, they are very many
        return coordinate_ascent(value, descendants, best[None], swap)

    def _click_probs(self, slates: Ids, users: Ids) -> Floats:
        probs = np.empty(slates.shape)
        for rows, clickable in self._blocks(len(slates), self._clickable(slates, users)):
            probs[rows] = self.model.click_probs_among(slates[rows], users[rows], clickable)
        return probs

    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        draw, clickable = self.model.draw_clicks_among, self._clickable(slates, states)
        if 0 < len(slates) <= self._block:
            clicks = draw(slates, states, streams, clickable)
        else:
            clicks = np.empty(slates.shape, np.bool_)
            for rows, own in self._blocks(len(slates), clickable):
                clicks[rows] = draw(slates[rows], states[rows], streams[rows], own)
        return clicks, clicks.sum(axis=1, dtype=np.float64), states, True, False

    def _clickable(self, slates: Ids, users: Ids) -> Bools | None:
        """Which items are on offer to the user and are no ignored repeat, or None for all."""
        clickable = ~repeated(slates) if self.repeats == "ignore" else None
        if self.candidates:
            offered = self.candidates.allow(slates, users)
            clickable = offered if clickable is None else clickable & offered
        return clickable

    def _blocks(self, count: int, clickable: Bools | None) -> list[tuple[slice, Bools | None]]:
        blocks = (slice(at, at + self._block) for at in range(0, count, self._block))
        return [(rows, None if clickable is None else clickable[rows]) for rows in blocks]
