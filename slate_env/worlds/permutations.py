"""A permutation of the catalogue for each user, computed from a key."""

import numpy as np
from numpy import uint32

from slate_env.numerics.arrays import Ids
from slate_env.numerics.compiled import kernel
from slate_env.streams import mix32

_ROUNDS = 4  # each round changes both halves of the number
_TABLE_LIMIT = 2**20  # entries; a table this small stays in cache and beats recomputing


class Permutations:
    """π_u for every user u, as a Feistel network. Memory does not grow with users × items."""

    def __init__(self, n_users: int, n_items: int, key: int) -> None:
        self._n_items, self._key = n_items, key
        self._table: Ids | None = None
        if n_users * n_items <= _TABLE_LIMIT:
            catalogues = np.tile(np.arange(n_items), (n_users, 1))
            self._table = self.apply(catalogues, np.arange(n_users))

    def apply(self, items: Ids, users: Ids) -> Ids:
        """π_u of each item in row u, for checked (B, m) items and (B,) users."""
        permuted = np.empty_like(items)
        if self._table is None:
            _permute(items, users, self._n_items, self._key, False, permuted)
        else:
            _look_up(items, users, self._table, permuted)
        return permuted

    def invert(self, items: Ids, users: Ids) -> Ids:
        """The items that `apply` sends to these."""
        originals = np.empty_like(items)
        _permute(items, users, self._n_items, self._key, True, originals)
        return originals


@kernel
def _look_up(items: Ids, users: Ids, table: Ids, out: Ids) -> None:
    for row in range(len(items)):
        for column in range(items.shape[1]):
            out[row, column] = table[users[row], items[row, column]]


@kernel
def _permute(items: Ids, users: Ids, n_items: int, key: int, inverse: bool, out: Ids) -> None:
    bits = 8  # narrower halves would leave some permutations of a tiny catalogue out of reach
    while 1 << bits < n_items:
        bits += 1
    split = uint32(bits // 2)
    low_mask, high_mask = uint32((1 << split) - 1), uint32((1 << (bits - split)) - 1)
    width = items.shape[1]
    places = np.arange(items.size)
    values = items.ravel().astype(uint32)
    keys = np.empty(items.size, uint32)
    for row in range(len(items)):
        keys[row * width : (row + 1) * width] = mix32(mix32(users[row] + key) ^ (key >> 32))

    # The network permutes all numbers of `bits` bits. Those that land outside the catalogue go
    # through it again, which keeps the map one-to-one (cycle walking).
    flat = out.ravel()
    pending = items.size
    while pending:
        for turn in range(2 * _ROUNDS):
            half_round = 2 * _ROUNDS - 1 - turn if inverse else turn
            salt = uint32(half_round << 24)
            if half_round % 2:
                for i in range(pending):
                    noise = mix32(uint32(keys[i] + salt + uint32(values[i] >> split)))
                    values[i] ^= noise & low_mask
            else:
                for i in range(pending):
                    noise = mix32(uint32(keys[i] + salt + uint32(values[i] & low_mask)))
                    values[i] ^= (noise & high_mask) << split
        outside = 0
        for i in range(pending):
            flat[places[i]] = values[i]
            places[outside], values[outside], keys[outside] = places[i], values[i], keys[i]
            outside += values[i] >= n_items
        pending = outside
