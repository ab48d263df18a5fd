"""A fitted response model: its weights, its file, and the cache of fitted ones."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import platformdirs

from slate_env.arrays import Array, Ids
from slate_env.files import Format, PathLike
from slate_env.response import paper

_FORMAT = Format("model", 1)


@dataclass(frozen=True, eq=False)
class ResponseModel:
    """The paper's model. `weights["items"]`, and `"users"` if any, are its unit embeddings."""

    weights: dict[str, Array]
    item_ids: Array | None = None
    seconds: float = 0.0  # what fitting it cost

    def __post_init__(self) -> None:
        try:
            zeros = np.zeros((1, self.slate_size), np.int64)
            fits = self.odds(zeros, zeros[:, 0]).shape == (1, 2**self.slate_size)
        except (KeyError, ValueError, IndexError):
            fits = False
        if not (fits and all(np.isfinite(w).all() for w in self.weights.values())):
            raise ValueError("the model's weights are missing, misshapen or not finite")

    @property
    def n_items(self) -> int:
        return len(self.weights["items"])

    @property
    def n_users(self) -> int:
        return len(self.weights["users"]) if "users" in self.weights else 1

    @property
    def slate_size(self) -> int:
        return len(self.weights["from_items"]) // paper.ITEM_DIMENSIONS

    def odds(self, slates: Ids, users: Ids) -> Array:
        """(B, 2^k) chances of each response, each row but for a factor."""
        who = self.weights["users"].take(users, axis=0) if "users" in self.weights else None
        logits = paper.logits(self.weights, self.weights["items"].take(slates, axis=0), who)
        logits -= logits.max(axis=1, keepdims=True)
        odds: Array = np.exp(logits, out=logits)
        return odds

    def save(self, path: PathLike) -> None:
        item_ids = None if self.item_ids is None else self.item_ids.tolist()
        header = {"model": "paper", "item_ids": item_ids, "seconds": self.seconds}
        _FORMAT.write_arrays(path, header, self.weights)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        header, weights = _FORMAT.read_arrays(path)
        if header["model"] != "paper":
            raise ValueError(f"{path} holds a {header['model']} model: upgrade slate-env")
        ids = header["item_ids"]
        return cls(weights, ids and np.array(ids, np.dtypes.StringDType()), header["seconds"])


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
