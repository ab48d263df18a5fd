"""The log-partition function of a softmax over many items, which dominates List-CVAE's time."""

import math

import numpy as np
import torch
from numpy import float32
from torch import Tensor
from torch.nn.functional import pad

from slate_env.numerics.arrays import Array
from slate_env.numerics.compiled import reordering_kernel

# 2^f for f from -0.5 to 0.5, to within 2e-7 of it: the Taylor series, highest power first.
_SERIES = tuple(float32(math.log(2) ** power / math.factorial(power)) for power in range(6, -1, -1))


def log_partition(vectors: Tensor, items: Tensor) -> Tensor:
    """(B, k) values of log Σ_d exp(vector · item d), differentiable in the (B, k, d) vectors."""
    if not items.is_cpu:
        return (vectors @ items.T).logsumexp(dim=2)
    # The gradient is the softmax's mean item. The kernel finds it with the value, one row at a
    # time, so that the logits never leave the processor's cache.
    fixed, spare = vectors.detach(), -items.shape[1] % 8
    rows, items_by_8 = (pad(x, (0, spare)) if spare else x for x in (fixed.flatten(0, 1), items))
    arrays = rows.contiguous().numpy(), items_by_8.T.contiguous().numpy()  # PyTorch aligns them
    values, means = map(torch.from_numpy, _softmaxes(*arrays))
    gradient = means[:, : items.shape[1]].view(vectors.shape)
    return values.view(vectors.shape[:2]) + ((vectors - fixed) * gradient).sum(dim=2)


@reordering_kernel
def _softmaxes(rows: Array, columns: Array) -> tuple[Array, Array]:
    """Each row's log-sum-exp and softmax-weighted mean column. The width is a multiple of 8."""
    width, n = columns.shape
    values, means = np.empty(len(rows), float32), np.empty_like(rows)
    weights, powers = np.empty(n, float32), np.empty(n, np.int32)
    for row in range(len(rows)):
        for item in range(n):
            weights[item] = 0
        for at in range(0, width, 8):
            _add_products(rows[row, at : at + 8], columns[at : at + 8], weights)
        top = _exponentiate(weights, powers)
        total = float32(0)
        for item in range(n):
            total += weights[item]
        values[row] = top + np.log(total)
        for at in range(0, width, 8):
            _weigh(columns[at : at + 8], weights, total, means[row, at : at + 8])
    return values, means


@reordering_kernel
def _add_products(eight: Array, columns: Array, logits: Array) -> None:
    held = eight[0], eight[1], eight[2], eight[3], eight[4], eight[5], eight[6], eight[7]
    for item in range(len(logits)):
        logit = logits[item]
        for axis in range(8):
            logit += held[axis] * columns[axis, item]
        logits[item] = logit


@reordering_kernel
def _exponentiate(x: Array, powers: Array) -> float32:
    """Replace x by exp(x - top) for a top within 1 of its largest, and return that top."""
    whole = np.int32(-(2**30))  # LLVM vectorises the largest of integers, and not that of floats
    for i in range(len(x)):
        whole = max(whole, np.int32(x[i]))
    top = float32(whole)
    for i in range(len(x)):
        in_base_2 = max((x[i] - top) * float32(1 / math.log(2)), float32(-100))
        power = np.rint(in_base_2)
        fraction, series = in_base_2 - power, _SERIES[0]
        for term in range(1, 7):
            series = series * fraction + _SERIES[term]
        x[i], powers[i] = series, (np.int32(power) + 127) << 23  # the bits of the float 2^power
    scales = powers.view(float32)
    for i in range(len(x)):
        x[i] *= scales[i]
    return top


@reordering_kernel
def _weigh(columns: Array, weights: Array, total: float32, eight: Array) -> None:
    for axis in range(0, 8, 4):
        a = b = c = d = float32(0)
        for item in range(len(weights)):
            a += weights[item] * columns[axis, item]
            b += weights[item] * columns[axis + 1, item]
            c += weights[item] * columns[axis + 2, item]
            d += weights[item] * columns[axis + 3, item]
        eight[axis], eight[axis + 1] = a / total, b / total
        eight[axis + 2], eight[axis + 3] = c / total, d / total
