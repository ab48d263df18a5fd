"""The families of id-based terms in a click's logit: main effects, crosses and item pairs.

A family is a feature cross. Each combination of its fields' values is a cell, with one weight.
Model files store the families' names, so those never change.
"""

import math
from typing import NamedTuple

# Which other positions of the slate each add a term to an impression.
ALONE, ABOVE, BELOW, ANYWHERE, SAME_ABOVE = range(5)
MASKED_ITEM = -1  # in a slate, an item that belongs to no cell
_FIELDS = ("user", "position", "item", "other position", "other item")


class Family(NamedTuple):
    fields: tuple[str, ...]  # those that are crossed
    others: int = ALONE

    @property
    def personal(self) -> bool:
        return "user" in self.fields

    def sizes(self, n_items: int, slate_size: int, n_users: int) -> list[int]:
        """The number of values of each possible field, or 1 where this family leaves it out."""
        counts = zip(_FIELDS, (n_users, *(slate_size, n_items) * 2), strict=True)
        return [count if field in self.fields else 1 for field, count in counts]

    def has_cell_ids(self, n_items: int, slate_size: int, n_users: int) -> bool:
        """Whether its cells are few enough to be numbered in 64 bits."""
        return math.prod(self.sizes(n_items, slate_size, n_users)) < 2**63

    @property
    def is_pairwise(self) -> bool:
        return {"item", "other item"} <= {*self.fields}


FAMILIES = {
    "position": Family(("position",)),
    "item": Family(("item",)),
    "user": Family(("user",)),
    "user × item": Family(("user", "item")),
    "user × position": Family(("user", "position")),
    "item × position": Family(("position", "item")),
    "user × item × position": Family(("user", "position", "item")),
    "repeat": Family((), SAME_ABOVE),
    "neighbour": Family(("other item",), ANYWHERE),
    "placed neighbour": Family(_FIELDS[3:], ANYWHERE),
    "pair": Family(("item", "other item"), ANYWHERE),
    "placed pair, above": Family(_FIELDS[1:], ABOVE),
    "placed pair, below": Family(_FIELDS[1:], BELOW),
    "user × placed pair, above": Family(_FIELDS, ABOVE),
}
