"""Hashes, and random streams that are cheap enough to give each simulated user their own.

A stream is one uint64 (a SplitMix64 state), and a batch of them is an array that each draw
advances in place. A user's draws therefore do not depend on who else is in the batch.

The numbers of every environment id rest on these functions, so they never change.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from slate_env.numerics.arrays import Floats, Ids
from slate_env.numerics.compiled import kernel

Streams: TypeAlias = NDArray[np.uint64]
_STRIDE = uint64(0x9E3779B97F4A7C15)


def from_seed(seed: int, count: int = 1) -> Streams:
    """The streams of the seeds `seed`, `seed + 1` and so on."""
    streams = np.arange(count, dtype=uint64) + uint64(seed % 2**64)
    _scatter(streams)
    return streams


def for_purpose(seed: int, purpose: str, count: int = 1) -> Streams:
    """Streams that share nothing with those of a neighbouring seed or of another purpose."""
    start = np.random.SeedSequence(seed, spawn_key=purpose.encode()).generate_state(1, uint64)
    return from_seed(int(start[0]), count)


def integers(streams: Streams, count: int, width: int) -> Ids:
    """(B, width) uniform draws from 0 to count - 1."""
    draws = np.empty((len(streams), width), np.int64)
    _fill_integers(streams, count, draws)
    return draws


def uniforms(streams: Streams, width: int) -> Floats:
    """(B, width) uniform draws from the open interval (0, 1)."""
    draws = np.empty((len(streams), width))
    _fill_uniforms(streams, draws)
    return draws


def hashes(rows: Ids) -> Streams:
    """64 bits for each row of ids. They sort far faster than the rows do."""
    return rows.view(np.uint64) @ (from_seed(1, rows.shape[1]) | np.uint64(1))


@kernel
def mix32(x: Any) -> uint32:
    """A one-to-one hash of 32 bits (Wellons's lowbias32 constants)."""
    # Numba widens each result to 64 bits. Casting back, here and in the argument of a call from a
    # hot loop, lets LLVM keep eight lanes to a register.
    x = uint32(x)
    x = uint32(uint32(x ^ (x >> uint32(16))) * uint32(0x7FEB352D))
    x = uint32(uint32(x ^ (x >> uint32(15))) * uint32(0x846CA68B))
    return uint32(x ^ (x >> uint32(16)))


@kernel
def advance(streams: Streams, row: int) -> uint64:
    """The next 64 bits of one stream."""
    streams[row] += _STRIDE
    return _mix64(streams[row])


@kernel
def bits_at(low: Any, high: Any, index: int) -> uint32:
    """The `index`-th of the 32-bit draws that the two halves of one 64-bit draw stand for."""
    return mix32(uint32(mix32(uint32(low + uint32(index))) + uint32(high)))


@kernel
def to_uniform(bits: Any) -> float:
    return float(np.int32(bits)) * 2.0**-32 + (0.5 + 2.0**-33)


@kernel
def _mix64(x: uint64) -> uint64:
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@kernel
def _scatter(seeds: Streams) -> None:
    for row in range(len(seeds)):
        seeds[row] = _mix64(seeds[row])


@kernel
def _fill_integers(streams: Streams, count: int, draws: Ids) -> None:
    for row in range(len(streams)):
        state = streams[row]
        for column in range(draws.shape[1]):
            state += _STRIDE
            # 40 random bits times a count below 2^24 fit in 64.
            draws[row, column] = (_mix64(state) >> uint64(24)) * uint64(count) >> uint64(40)
        streams[row] = state


@kernel
def _fill_uniforms(streams: Streams, draws: Floats) -> None:
    for row in range(len(streams)):
        bits = advance(streams, row)
        for column in range(draws.shape[1]):
            draws[row, column] = to_uniform(bits_at(bits, bits >> uint64(32), column))
