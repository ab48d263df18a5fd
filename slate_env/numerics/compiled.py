"""The one way in which this project compiles a function."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.errors import NumbaError
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, and keep the machine code for later processes.

    There is no fast-math, so every machine computes the same bits. There is no bounds check, so
    callers check ids first.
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
        dispatcher = numba.njit(cache=True, error_model="numpy", **options)(function)
    except RuntimeError:  # neither the install nor the home folder can be written to
        return cast(F, numba.njit(error_model="numpy", **options)(function))
    if is_jitted(dispatcher):  # it is not under NUMBA_DISABLE_JIT
        _guard_cache(dispatcher)
    return cast(F, dispatcher)


def _guard_cache(dispatcher: Any) -> None:
    """Mend two faults of Numba's cache by deleting the function's files.

    Numba keeps old machine code when a kernel that it calls from another file has changed. And it
    gives up on a file that is damaged, or that a full disk will not take. Asked again after a
    failed read it compiles anew, and after a failed write it finds the code in memory.
    """
    compile_or_load, function = dispatcher.compile, dispatcher.py_func
    prefix = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}-"

    def forget(older_than: float = math.inf) -> None:
        with suppress(OSError), os.scandir(dispatcher.stats.cache_path) as entries:
            files = [Path(entry) for entry in entries if entry.name.startswith(prefix)]
            if any(file.stat().st_mtime < older_than for file in files):
                for file in files:
                    file.unlink(missing_ok=True)

    def guarded(signature: Any) -> Any:
        if others := _files_called_by(function) - {function.__code__.co_filename}:
            with suppress(OSError):
                forget(older_than=max(map(os.path.getmtime, others)))
        for _ in ("read", "write"):
            try:
                return compile_or_load(signature)
            except NumbaError:  # about the code, and not the cache
                raise
            except Exception:  # unpickling damaged bytes can raise anything
                forget()
        return compile_or_load(signature)

    dispatcher.compile = guarded


def _files_called_by(function: Any) -> set[str]:
    """Of the kernels that it calls by name, and of those that they call."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    called = [kernel.py_func for kernel in named if is_jitted(kernel)]
    return {f for g in called for f in (g.__code__.co_filename, *_files_called_by(g))}
