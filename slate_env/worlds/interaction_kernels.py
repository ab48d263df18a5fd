"""Eq. 5 of the List-CVAE paper, compiled, with each entry of W derived from a hash.

The loops run across a block of slates, one short pass after another, so that LLVM turns each pass
into vector instructions. `keys` holds three uint32 values made from the world's seed.
"""

from typing import Any

import numpy as np
from numpy import float32, int32, uint32, uint64

from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.compiled import kernel
from slate_env.streams import Streams, advance, bits_at, mix32, to_uniform

_BLOCK = 256  # slates; their scratch arrays stay in the first-level cache


@kernel
def _place_keys(keys: tuple[int, int, int], position: int, item: int) -> tuple[uint32, uint32]:
    """The keys of an item at a position: as W's first pair of indices, and as its second.

    Each is a one-to-one hash of the place, so no two rows or columns of W are the same.
    """
    place = mix32(uint32(uint32(item) + uint32(keys[0] + (position << 24))))
    return mix32(uint32(place + keys[1])), mix32(uint32(place + keys[2]))


# A hash becomes a normal number by the inverse distribution function. Its lowest bit is the sign,
# and the rest is a two-sided tail probability v. The size is a polynomial in √(0.84375 - log₂ v),
# fitted by minimax to within 4e-5 in probability. Only exactly rounded operations are used, as a
# library's logarithm could differ between machines.


@kernel
def _tail_depth(bits: Any) -> float32:
    v = float32(int32(uint32(bits >> uint32(1)) | uint32(1))).view(int32)  # times 2^31
    m = int32((v & 0x7FFFFF) | 0x3F800000).view(float32)  # the mantissa, from 1 to 2
    octaves = float32(int32(127 + 31 - (v >> 23)))
    square = m * m
    upper = square * float32(0.081616879) + (m * float32(-0.64515132) + float32(2.1207006))
    lower = m * float32(-4.0701213) + (octaves + float32(2.5128675 + 0.84375))
    depth: float32 = np.sqrt(square * upper + lower)
    return depth


@kernel
def _normal(bits: Any, t: float32) -> float32:
    square = t * t
    upper = t * float32(0.00042173939) + float32(-0.0086086864)
    middle = t * float32(0.07102703) + float32(-0.31294775)
    size = square * (square * upper + middle) + (t * float32(2.0171785) + float32(-1.6380412))
    return uint32(float32(size).view(uint32) ^ uint32(bits << uint32(31))).view(float32)


@kernel
def fill_normals(keys: Array, i: Ids, d_i: Ids, j: Ids, d_j: Ids, out: Floats) -> None:
    """(W - mu) / sigma at flat arrays of indices."""
    key = keys[0], keys[1], keys[2]
    for r in range(len(out)):
        bits = mix32(_place_keys(key, i[r], d_i[r])[0] + _place_keys(key, j[r], d_j[r])[1])
        out[r] = _normal(bits, _tail_depth(bits))


@kernel
def _fill_block(
    keys: Array,
    attractiveness: Floats,
    mu: float,
    sigma: float,
    ignore_repeats: bool,
    slates: Ids,
    first: int,
    probs: Floats,
    scratch: Array,
) -> None:
    """Set probs[i, r] for each position i from `first` on, and each slate r of a block."""
    count, k = slates.shape
    key = keys[0], keys[1], keys[2]
    items, columns = scratch[:k], scratch[k : 2 * k]
    rows, bits, z = scratch[2 * k], scratch[2 * k + 1], scratch[2 * k + 2].view(float32)
    for i in range(k):
        item, column, p = items[i], columns[i], probs[i]
        for r in range(count):
            d = uint64(slates[r, i])
            item[r], p[r] = d, attractiveness[d]
        for r in range(count):
            rows[r], column[r] = _place_keys(key, i, item[r])
        if i < first:
            continue
        for j in range(i + 1):
            for r in range(count):
                bits[r] = mix32(uint32(rows[r] + columns[j, r]))
            for r in range(count):
                z[r] = _tail_depth(bits[r])
            for r in range(count):
                z[r] = _normal(bits[r], z[r])
            for r in range(count):
                p[r] *= mu + sigma * z[r]
        for r in range(count):
            p[r] = min(p[r], 1.0) if p[r] > 0.0 else 0.0
        if ignore_repeats:
            for j in range(i):
                for r in range(count):
                    p[r] = 0.0 if items[j, r] == item[r] else p[r]


@kernel
def _workspace(slates: Ids) -> tuple[Floats, Array]:
    block, k = min(len(slates), _BLOCK), slates.shape[1]
    return np.empty((k, block)), np.empty((2 * k + 3, block), uint32)


@kernel
def fill_probs(
    keys: Array,
    attractiveness: Floats,
    mu: float,
    sigma: float,
    ignore_repeats: bool,
    slates: Ids,
    out: Floats,
) -> None:
    """The click probabilities of the last positions of each slate, as many as `out` has columns."""
    probs, scratch = _workspace(slates)
    first = slates.shape[1] - out.shape[1]
    for start in range(0, len(slates), _BLOCK):
        block, block_out = slates[start : start + _BLOCK], out[start : start + _BLOCK]
        _fill_block(keys, attractiveness, mu, sigma, ignore_repeats, block, first, probs, scratch)
        for i in range(out.shape[1]):
            p = probs[first + i]
            for r in range(len(block)):
                block_out[r, i] = p[r]


@kernel
def fill_clicks(
    keys: Array,
    attractiveness: Floats,
    mu: float,
    sigma: float,
    ignore_repeats: bool,
    slates: Ids,
    streams: Streams,
    clicks: Bools,
    rewards: Floats,
) -> None:
    """Draw the clicks that `streams.uniforms` would give, and count them."""
    probs, scratch = _workspace(slates)
    first: Any = np.int64(0)  # a literal 0 would compile `_fill_block` a second time
    low, high, clicked, total = scratch[0], scratch[1], scratch[2], scratch[3]
    for start in range(0, len(slates), _BLOCK):
        block, block_clicks = slates[start : start + _BLOCK], clicks[start : start + _BLOCK]
        _fill_block(keys, attractiveness, mu, sigma, ignore_repeats, block, first, probs, scratch)
        for r in range(len(block)):
            draw = advance(streams, start + r)
            low[r], high[r], total[r] = draw, draw >> uint64(32), 0
        for i in range(len(probs)):
            for r in range(len(block)):
                clicked[r] = bits_at(low[r], high[r], i)
            for r in range(len(block)):
                clicked[r] = to_uniform(clicked[r]) < probs[i, r]
                total[r] += clicked[r]
            for r in range(len(block)):
                block_clicks[r, i] = clicked[r]
        for r in range(len(block)):
            rewards[start + r] = total[r]
