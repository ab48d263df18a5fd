"""The base class of fitted response models, and their file format."""

import dataclasses
import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from slate_env import streams as random
from slate_env.core.candidates import Candidates
from slate_env.core.world import Repeats
from slate_env.numerics.arrays import Array, Bools, Ids
from slate_env.numerics.ids import as_texts
from slate_env.storage.files import Format, PathLike, TooNewError

_FORMAT = Format("model", 2, "slate-bench fit")
_KINDS = {"paper": "paper:PaperModel", "context": "context:ContextModel"}
_MAX_CANDIDATES = 100_000_000  # pairs of user and item


@dataclass(frozen=True, eq=False)
class ResponseModel(ABC):
    """Predicts the clicks on a slate.

    `weights["items"]` holds the (n, d) item embeddings, and `weights["users"]` those of users, if
    there is more than one.
    """

    kind: ClassVar[str]

    weights: dict[str, Array]
    item_ids: Array | None = None
    seconds: float = 0.0  # the time that its fit took
    user_ids: Array | None = None
    # The support of its logs, which its world enforces.
    repeats: Repeats = "allow"
    candidates: Candidates | None = None
    # What its fit said of how far it can be trusted, which every leaderboard on it repeats.
    verdict: str | None = None
    can_rank: bool = True
    click_model: str | None = None  # of a context model; None reads as "independent"

    def __post_init__(self) -> None:
        try:
            zeros = np.zeros((1, self.slate_size), np.int64)
            valid = self.click_probs(zeros, zeros[0, :1]).shape == zeros.shape
        except (KeyError, ValueError, IndexError, TypeError):
            valid = False
        if not (valid and all(np.isfinite(w).all() for w in self.weights.values())):
            raise ValueError("the model's weights are missing, misshapen or not finite")

    @property
    def n_items(self) -> int:
        return len(self.weights["items"])

    @property
    def n_users(self) -> int:
        return len(self.weights["users"]) if "users" in self.weights else 1

    @property
    @abstractmethod
    def slate_size(self) -> int: ...

    @property
    @abstractmethod
    def floats_per_slate(self) -> int:
        """The activations of one slate in the widest layer, which sets the batch size."""

    @property
    def parts(self) -> list[str]:
        """The components that model selection kept, for a model that has optional ones."""
        return []

    @abstractmethod
    def click_probs(self, slates: Ids, users: Ids) -> Array:
        """(B, k) click probabilities of (B, k) slates for (B,) users. Ids must be in range."""

    @abstractmethod
    def draw_clicks(self, slates: Ids, users: Ids, streams: random.Streams) -> Bools:
        """(B, k) clicks, with each row drawn from its own stream."""

    def click_probs_among(self, slates: Ids, users: Ids, clickable: Bools | None) -> Array:
        """The same where only the (B, k) `clickable` positions can be clicked."""
        probs = self.click_probs(slates, users)
        return probs if clickable is None else probs * clickable

    def draw_clicks_among(
        self, slates: Ids, users: Ids, streams: random.Streams, clickable: Bools | None
    ) -> Bools:
        clicks = self.draw_clicks(slates, users, streams)
        return clicks if clickable is None else clicks & clickable

    def embed(self, slates: Ids, users: Ids) -> tuple[Array, Array | None]:
        """The (B, k, d) item embeddings, and the (B, d) user embeddings or None."""
        user_vectors = (
            self.weights["users"].take(users, axis=0) if "users" in self.weights else None
        )
        return self.weights["items"].take(slates, axis=0), user_vectors

    def grown(self, n_items: int, seed: int) -> Self:
        """A copy with a larger catalogue, in which new item i is a noisy copy of item i mod n.

        It has that original's logged id. Its embedding is the original's direction plus N(0,
        0.01·I), rescaled to the original's length.
        """
        if n_items == self.n_items:
            return self
        parents = np.arange(n_items) % self.n_items
        items = self.weights["items"].take(parents, axis=0)
        new = items[self.n_items :]
        # RandomState's numbers are the same in every version of NumPy; Generator's may change.
        rng = np.random.RandomState(int(random.for_purpose(seed, "growth")[0]) >> 32)
        for block in np.array_split(new, len(new) // 65_536 + 1):
            lengths = np.linalg.norm(block, axis=1, keepdims=True)
            moved = block / np.maximum(lengths, 1e-30) + rng.normal(0, 0.1, block.shape)
            block[:] = moved * (lengths / np.linalg.norm(moved, axis=1, keepdims=True))
        return dataclasses.replace(
            self,
            weights=self.weights | {"items": items},
            item_ids=None if self.item_ids is None else self.item_ids[parents],
            candidates=self.candidates and self._with_descendants(self.candidates, n_items),
        )

    def _with_descendants(self, candidates: Candidates, n_items: int) -> Candidates:
        firsts = np.arange(0, n_items, self.n_items)[:, None]
        if (pairs := len(firsts) * len(candidates.items)) > _MAX_CANDIDATES:
            raise ValueError(
                f"n_items={n_items:,} would give these users {pairs:,} candidates in all, and the "
                f"limit is {_MAX_CANDIDATES:,}"
            )
        families = (firsts + candidates[user] for user in range(self.n_users))
        sets = [items[items < n_items] for items in families]
        return Candidates(np.cumsum([0, *map(len, sets)]), np.concatenate(sets))

    def save(self, path: PathLike) -> None:
        plain = ("item_ids", "user_ids", "seconds", "repeats", "verdict", "can_rank", "click_model")
        header = {name: np.asarray(getattr(self, name)).tolist() for name in plain}
        sets = vars(self.candidates) if self.candidates else {}
        arrays = self.weights | {f"candidates.{name}": array for name, array in sets.items()}
        _FORMAT.write_arrays(path, {"model": self.kind, **header}, arrays)

    @staticmethod
    def load(path: PathLike) -> "ResponseModel":
        with _FORMAT.reading(path):
            header, weights = _FORMAT.read_arrays(path)
            if (kind := header.pop("model")) not in _KINDS:
                raise TooNewError(f"{path} holds a {kind} model: upgrade slate-env")
            header |= {name: as_texts(header.get(name)) for name in ("item_ids", "user_ids")}
            if "candidates.items" in weights:
                sets = weights.pop("candidates.starts"), weights.pop("candidates.items")
                header["candidates"] = Candidates(*sets)
            cls = pkgutil.resolve_name(f"slate_env.response.{_KINDS[kind]}")
            model: ResponseModel = cls(weights, **header)
        return model
