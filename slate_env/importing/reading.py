"""What a user can say about a file, and the table that it then gives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from slate_env.importing.columns import Roles
from slate_env.importing.sources import open_source
from slate_env.importing.table import Account, Table
from slate_env.importing.times import DateOrder
from slate_env.numerics.checks import one_of
from slate_env.storage.files import PathLike


@dataclass(frozen=True)
class Reading:
    """None of these is needed unless an error asks for it."""

    columns: Mapping[str, str] = field(default_factory=dict)  # role: name, or "" for no column
    encoding: str = "utf-8"
    dates: DateOrder | None = None  # what 03/04/2014 or 14-04-03 means
    spaces: Literal["trim", "keep"] | None = None  # around the ids of items and users
    quotes: bool | None = None  # False where they are plain text, and never enclose a cell
    ties: Literal["row", "item"] | None = None  # the order of clicks at one time, however many

    def __post_init__(self) -> None:
        one_of("dates", self.dates, ("day-first", "month-first", "year-first", None))
        one_of("spaces", self.spaces, ("trim", "keep", None))
        one_of("ties", self.ties, ("row", "item", None))

    @property
    def trim(self) -> bool | None:
        return None if self.spaces is None else self.spaces == "trim"

    @contextmanager
    def table(self, path: PathLike, roles: Roles, account: Account) -> Iterator[Table]:
        with open_source(path, roles, self.encoding, self.quotes) as source:
            yield Table(source, account)
