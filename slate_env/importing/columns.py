"""Which column of a table plays which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from slate_env.importing.names import USUAL_NAMES, is_lookalike, is_rival, plain


@dataclass(frozen=True)
class Roles:
    """The columns that a reader wants."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    named: Mapping[str, str] = field(default_factory=dict)  # by the user; "" leaves a role out
    headerless: tuple[str, ...] = ()  # the columns of the YOOCHOOSE file of this kind
    named_elsewhere: tuple[str, ...] = ()  # roles named for another file; usual names serve too

    def __post_init__(self) -> None:
        if unknown := self.named.keys() - {*self.required, *self.optional}:
            roles = ", ".join((*self.required, *self.optional))
            raise ValueError(f"columns has no role {min(unknown)!r}: choose from {roles}")

    def find(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each role that has a column, the columns with its best name."""
        names = [plain(name) for name in header]
        found = {}
        for role in (*self.required, *self.optional):
            matches = []
            if given := self.named.get(role):
                exact = [i for i, name in enumerate(header) if name.strip() == given]
                matches += [exact, _where(names, plain(given))]
            if given is None or role in self.named_elsewhere:
                usual = USUAL_NAMES[role].split()
                matches += [_where(names, name + end) for name in usual for end in ("id", "")]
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

    def alternatives(self, header: Sequence[str], found: Mapping[str, int]) -> dict[str, list[int]]:
        """For each role that the user has not named, the other columns whose names suggest it."""
        taken = {column for role, column in found.items() if role != "date"}
        alternatives = {}
        for role in {*self.required, *self.optional} - self.named.keys():
            # A column of dates stands in for the time only until a finer one turns up.
            is_open = role not in found or (role == "time" and found[role] == found.get("date"))
            alternatives[role] = [
                column
                for column, name in enumerate(header)
                if column not in taken
                and (is_open or column != found.get("date"))
                and (is_rival(role, name) or (is_open and is_lookalike(role, name)))
            ]
        return alternatives


def _where(names: Sequence[str], name: str) -> list[int]:
    return [i for i, other in enumerate(names) if other == name and name]
