"""A disk cache of fitted models."""

import hashlib
import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from slate_env.response.model import ResponseModel

MOST_BYTES = 500_000_000


def cache_folder() -> Path:
    try:
        return Path(os.environ.get("SLATE_ENV_CACHE") or platformdirs.user_cache_dir("slate-env"))
    except RuntimeError:  # a user with no home folder has no cache
        return Path(os.devnull)


def cached(key: object, fit: Callable[[], ResponseModel], for_good: bool = False) -> ResponseModel:
    """The model that is stored under `repr(key)`, or else the result of `fit`, which is stored.

    Unless they are kept `for_good`, the least recently used models are evicted beyond `MOST_BYTES`.
    """
    folder = cache_folder() / ("worlds" if for_good else "embeddings")
    path = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.safetensors"
    with suppress(OSError, ValueError):  # not there yet, or damaged
        model = ResponseModel.load(path)
        with suppress(OSError):
            path.touch()
        return model
    model = fit()
    with suppress(OSError):  # without a cache, it is fitted each time
        model.save(path)
        if not for_good:
            _prune(folder)
    return model


def _prune(folder: Path) -> None:
    """Evict the least recently used models. Files with other names are left alone."""
    files = [(path.stat(), path) for path in folder.glob("[0-9a-f]" * 32 + ".safetensors")]
    files.sort(key=lambda file: -file[0].st_mtime_ns)
    totals = itertools.accumulate(status.st_size for status, _ in files)
    for total, (_, path) in list(zip(totals, files, strict=True))[1:]:
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
