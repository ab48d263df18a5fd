"""The cells of a source as arrays. Each fault names the file, the row and the value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
import polars as pl

from slate_env.importing import times
from slate_env.importing.sources import FAULTS, Source
from slate_env.numerics.arrays import Array, Bools, Floats, Ids

_GROUPS = ("slate", "session", "case")  # ids that are many, and only tie rows together
_MISSING = r"(?i)^(#?n/?a|nan|null|none|-?inf(inity)?|#[a-z/0]+[!?]|\\N)$"  # as tools write a gap
_YES, _NO = ("1", "true", "t", "yes", "y"), ("0", "false", "f", "no", "n")


@dataclass
class Account:
    """What was read, and what each rule dropped."""

    lines: list[tuple[str, int | str]] = field(default_factory=list)

    def add(self, what: str, count: int | np.integer | str) -> None:
        self.lines.append((what, count if isinstance(count, str) else int(count)))


class Table:
    """A source's rows that are not blank, read in one pass into compact columns."""

    def __init__(self, source: Source, account: Account) -> None:
        self.source, self._lazy = source, source.frame.filter(~pl.col("blank"))
        columns = [pl.col("row", "blank", *FAULTS)]
        for role in source.columns:
            columns += self._compact(role)
        everything = source.frame.select(columns).collect(engine="streaming")
        blank = int(everything["blank"].sum())
        self._frame = everything.filter(~pl.col("blank")) if blank else everything
        if not len(self._frame):
            raise ValueError(f"{source.name} has no rows")
        for column, fault in FAULTS.items():
            if self._frame[column].any():
                self.refuse(self._frame[column].arg_true()[0], fault)
        account.add("file", source.name)
        account.add("columns", ", ".join(f"{r} = {name}" for r, name in source.columns.items()))
        if blank or source.lines_above:
            account.add("blank rows and lines above the header", blank + source.lines_above)
        account.add("rows", len(self))

    def __len__(self) -> int:
        return len(self._frame)

    def __contains__(self, role: str) -> bool:
        return role in self.source.columns

    def row(self, index: int | np.integer) -> int:
        return int(self._frame["row"][int(index)])

    def text(self, role: str, index: int | np.integer) -> str:
        found = self._lazy.filter(pl.col("row") == self.row(index)).select(role).head(1)
        return str(found.collect(engine="streaming").item() or "")

    def texts(self, column: str) -> pl.Series:
        """A whole column, read again from the file. Spaces are trimmed, and a gap is empty."""
        text = pl.col(column).str.strip_chars().str.replace(_MISSING, "").fill_null("")
        return self._lazy.select(text).collect(engine="streaming").to_series()

    def alternatives(self, role: str) -> Iterator[tuple[str, pl.Series]]:
        """The name and the texts of each unread column whose name suggests this role."""
        for column in self.source.alternatives.get(role, ()):
            yield self.source.header[column].strip(), self.texts(str(column))

    def refuse(self, index: int | np.integer, fault: str) -> NoReturn:
        raise ValueError(f"{self.source.name}, row {self.row(index)}: {fault}")

    def flags(self, role: str) -> Bools:
        return self._by_value(role, as_flags, "0 or 1, true or false, or yes or no")

    def whole_numbers(self, role: str) -> Ids:
        return self._by_value(role, as_whole_numbers, "a whole number of 0 or more")

    def probabilities(self, role: str) -> Floats:
        values = self._frame[role]
        good = ((values > 0) & (values <= 1)).fill_null(False)
        self.require(role, good, "a number above 0 and at most 1")
        return values.to_numpy()

    def moments(self, order: times.DateOrder | None) -> list[Floats]:
        """One reading, or several where the file does not show the order of a date's parts."""
        found, expected = [self._frame["time"]], "a date and time, or a number"
        if found[0].has_nulls():
            self.require("time", self.texts("time") != "", expected)  # before the slow reading
            texts = self._whole_texts("time")
            others = times.readings(texts, order)
            if others[0].null_count() <= found[0].null_count():
                found = others
            self.require("time", found[0].is_not_null(), expected)
        elif found[0].is_between(0, 1000, closed="left").all():
            self._refuse_thousands_points()
        return [reading.to_numpy() for reading in found]

    def has_clock_times(self) -> bool:
        """Whether the times are such as 14:05, with no date."""
        return times.is_clock(self._first(pl.col("time")))

    def has_numbers(self, role: str) -> bool:
        """Whether the times or the dates are bare numbers."""
        return pl.select(times.as_number(pl.lit(self._first(pl.col(role))))).item() is not None

    def require_years(self, role: str) -> None:
        self.require(role, ~times.lack_years(self._whole_texts(role)), "a date with its year")

    def days(self, order: times.DateOrder | None) -> list[Floats]:
        """The readings of the date column, where the times are absent or bare numbers."""
        if self.source.columns.get("date") in (None, self.source.columns.get("time")):
            return []
        if "time" in self and not self.has_numbers("time"):
            return []
        codes, texts = coded(self.categories("date"))
        found = [texts.cast(float, strict=False)]
        if found[0].has_nulls():
            found = times.readings(texts, order)
            self.require("date", found[0].is_not_null().gather(codes), "a date")
        return [reading.to_numpy()[codes] for reading in found]

    def categories(self, role: str) -> pl.Series:
        values = self._frame[role]
        return values.fill_null("") if values.has_nulls() else values

    def group_ids(self, role: str) -> tuple[pl.Series, pl.Series]:
        """Each id as a number, where it is written as one, and as text otherwise."""
        numbers, texts = self._frame[role], self._frame[f"{role} text"]
        self.require(role, numbers.is_not_null() | texts.is_not_null(), "an id")
        if texts.null_count() < len(texts):
            names = texts.unique().cast(pl.String)
            if len(gaps := names.filter(names.str.contains(_MISSING))):
                self.require(role, ~texts.is_in(gaps.to_list()).fill_null(False), "an id")
        return numbers, texts

    def _compact(self, role: str) -> list[pl.Expr]:
        cell = pl.col(role)
        if role == "time":
            text = self._time_text()
            return [times.quick_reader(text, self._first(text)).alias(role)]
        if role == "propensity":
            return [times.as_number(cell).alias(role)]
        if role in _GROUPS:  # most are numbers, which take a fraction of the time and the memory
            number = _plain_number(cell)
            rest = pl.when(number.is_null()).then(cell).str.strip_chars()
            number = number.fill_null(_plain_number(rest))
            text = pl.when(number.is_null() & (rest != "")).then(rest).cast(pl.Categorical)
            return [number.alias(role), text.alias(f"{role} text")]
        if self.source.padded:
            cell = cell.str.strip_chars().str.replace(r'^"(.*)"$', "$1")
        return [cell.cast(pl.Categorical)]

    def _refuse_thousands_points(self) -> None:
        """Among times such as 950 and 1.200, the point could mark decimals or thousands."""
        texts = self.texts("time")
        pointed = texts.str.contains(r"^[1-9]\d{0,2}\.\d{3}$")
        if not pointed.all() and (pointed | texts.str.contains(r"^\d+$")).all():
            self.require("time", ~pointed, "written with no thousands point, or all with decimals")

    def _time_text(self) -> pl.Expr:
        if "date" in self and self.has_clock_times():
            return pl.col("date") + " " + pl.col("time")
        return pl.col("time")

    def _whole_texts(self, role: str) -> pl.Series:
        """Of the times, each with its date where that has a column of its own, or of the dates."""
        text = self._time_text() if role == "time" else pl.col(role)
        return self._lazy.select(text).collect().to_series()

    def _first(self, text: pl.Expr) -> str:
        first = self._lazy.head(1).select(text).collect(engine="streaming").to_series()
        return str(first[0] or "") if len(first) else ""

    def _by_value(self, role: str, read: Callable[[pl.Series], pl.Series], expected: str) -> Array:
        """Read each different text once."""
        codes, texts = coded(self.categories(role))
        values = read(texts)
        if values.has_nulls():
            self.require(role, values.is_not_null().gather(codes), expected)
        found: Array = values.to_numpy()[codes]
        return found

    def require(self, role: str, good: pl.Series, expected: str) -> None:
        if not good.all():
            index, name = (~good).arg_true()[0], self.source.columns[role]
            found = repr(text[:60]) if (text := self.text(role, index)).strip() else "empty"
            self.refuse(index, f"{name} is {found}, and should be {expected}")


def as_flags(texts: pl.Series) -> pl.Series:
    """Null where a text is no way to write yes or no."""
    words = texts.str.strip_chars().str.to_lowercase().str.replace(r"[.,]0+$", "")
    meanings = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
    return words.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def as_whole_numbers(texts: pl.Series) -> pl.Series:
    return texts.str.extract(r"^\s*(\d{1,9})(?:[.,]0{1,2})?\s*$").cast(pl.Int64)


def _plain_number(text: pl.Expr) -> pl.Expr:
    """7 is one, and 007 and +7 are other ids."""
    return pl.when(text >= "1").then(text.cast(pl.Int64, strict=False))


def coded(values: pl.Series) -> tuple[Array, pl.Series]:
    """A categorical column as numbers from 0, and their texts: 2 before 10, and then words."""
    value = pl.col("value")
    distinct = values.unique().to_frame("value")
    distinct = distinct.select(text=value.cast(pl.String), code=value.to_physical())
    as_number = pl.col("text").cast(pl.Int64, strict=False)
    distinct = distinct.sort(as_number, "text", nulls_last=True)
    codes = distinct["code"].to_numpy()
    ranks = np.zeros(codes.max() + 1, np.int32)
    ranks[codes] = np.arange(len(codes))
    return ranks[values.to_physical().to_numpy()], distinct["text"]
