"""Fitted models that are kept for later processes."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from slate_env.response.model import ResponseModel


def cache_folder() -> Path:
    return Path(os.environ.get("SLATE_ENV_CACHE") or platformdirs.user_cache_dir("slate-env"))


def cached(key: object, fit: Callable[[], ResponseModel]) -> ResponseModel:
    """The model that `fit` gave when it was first called with a key that prints like this one."""
    path = cache_folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.safetensors"
    with suppress(OSError, ValueError):  # not there yet, or damaged
        return ResponseModel.load(path)
    model = fit()
    with suppress(OSError):  # without a cache, it is fitted each time
        model.save(path)
    return model
