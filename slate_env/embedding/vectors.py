"""A vector for each item, and their file."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from slate_env.numerics.arrays import Array
from slate_env.numerics.checks import whole_number
from slate_env.storage.files import Format, PathLike

_FORMAT = Format("embeddings", 2, "slate-bench embed")


@dataclass(frozen=True, eq=False)
class ItemVectors:
    vectors: Array  # (n, d), of unit length
    item_ids: Array  # (n,) texts

    def similar(self, item_id: str, count: int = 10) -> list[tuple[str, float]]:
        """The other items with the largest cosine to this one, and those cosines."""
        whole_number("the number of similar items", count, 1)
        (own,) = np.nonzero(self.item_ids == item_id)
        if not len(own):
            raise ValueError(f"no item has the id {item_id!r}; ids look like {self.item_ids[0]!r}")
        cosines = self.vectors @ self.vectors[own[0]]
        order = np.argsort(-cosines, kind="stable")
        return [(self.item_ids[i], float(cosines[i])) for i in order[order != own[0]][:count]]

    def save(self, path: PathLike) -> None:
        _FORMAT.write_arrays(path, {"item_ids": self.item_ids.tolist()}, {"vectors": self.vectors})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with _FORMAT.reading(path):
            header, arrays = _FORMAT.read_arrays(path)
            return cls(arrays["vectors"], np.array(header["item_ids"], np.dtypes.StringDType()))
