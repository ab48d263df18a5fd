"""Which column of a table plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# Best first. Letter case, spaces, punctuation and a final "id" do not count.
_USUAL_NAMES = {
    "slate": "slate impression page pageview serp request list search session",
    "position": "position pos rank slot",
    "item": "item product document doc sku article url alternative alt",
    "click": "click clicked isclick isclicked clicks response label reward",
    "user": "user query customer visitor",
    "propensity": "propensity propensityscore pscore",
    "session": "session visit",
    "time": "timestamp datetime time ts eventtime clicktime createdat eventtimestamp date",
    "date": "date eventdate clickdate",
    "bought": "bought purchased purchase isbought ispurchase buy",
    "case": "case offer customer session",
    "choice": "choice chosen bought purchased",
    "market": "market category",
}


@dataclass(frozen=True)
class Roles:
    """The columns that a reader wants."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    named: Mapping[str, str] = field(default_factory=dict)  # by the user; "" leaves a role out
    headerless: tuple[str, ...] = ()  # the columns of the YOOCHOOSE file of this kind
    named_or_usual: bool = False  # the names were given for another file, and may not hold here

    def __post_init__(self) -> None:
        if unknown := self.named.keys() - {*self.required, *self.optional}:
            roles = ", ".join((*self.required, *self.optional))
            raise ValueError(f"columns has no role {min(unknown)!r}: choose from {roles}")

    def find(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each role that has a column, the columns with its best name."""
        plain = [_plain(name) for name in header]
        found = {}
        for role in (*self.required, *self.optional):
            matches = []
            if given := self.named.get(role):
                exact = [i for i, name in enumerate(header) if name.strip() == given]
                matches += [exact, _where(plain, _plain(given))]
            if given is None or self.named_or_usual:
                usual = _USUAL_NAMES[role].split()
                matches += [_where(plain, name + end) for name in usual for end in ("id", "")]
            if best := next(filter(None, matches), None):
                found[role] = best
        return found

    def missing(self, header: Sequence[str]) -> list[str]:
        needed = dict.fromkeys([*self.required, *filter(self.named.get, self.named)])
        return [role for role in needed if role not in self.find(header)]

    def assign(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Each role's column, or a ValueError that starts with `where`."""
        if missing := self.missing(header):
            names = ", ".join(repr(name.strip()[:40]) for name in header[:30])
            for name in filter(None, map(self.named.get, missing)):
                raise ValueError(f"{where} has no column {name!r} among {names}")
            roles, options = " or ".join(missing), " ".join(f"--{role} NAME" for role in missing)
            raise ValueError(f"{where} has no {roles} column among {names}: say {options}")
        found = self.find(header)
        for role, columns in found.items():
            if len(columns) > 1:
                raise ValueError(
                    f"{where} has {len(columns)} columns called {header[columns[0]]!r}: "
                    f"rename those that are not the {role}"
                )
        return {role: columns[0] for role, columns in found.items()}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _where(names: Sequence[str], name: str) -> list[int]:
    return [i for i, other in enumerate(names) if other == name and name]
