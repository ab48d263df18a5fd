"""The one way in which this project compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, and keep the machine code for later processes.

    There is no fast-math, so every machine computes the same bits. There is no bounds check, so
    callers check ids first. Numba renews the code when the function's own file changes, and not
    when a function that it calls from another file does.
    """
    return _compile(function)


def reordering_kernel(function: F) -> F:
    """A `kernel` that may reorder and fuse its sums, so its last bits depend on the processor.

    It is for learning, and never for the numbers of a world.
    """
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def inline_kernel(function: F) -> F:
    """A few lines that other kernels call in their inner loops."""
    return _compile(function, inline="always")


def long_kernel(function: F) -> F:
    """A `kernel` that lets other threads work while it runs."""
    return _compile(function, nogil=True)


def _compile(function: F, **options: Any) -> F:
    try:
        return cast(F, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # neither the install nor the home folder can be written to
        return cast(F, numba.njit(error_model="numpy", **options)(function))
