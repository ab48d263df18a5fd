"""Times as people write them, as numbers. Only their order matters."""

import re
import warnings
from datetime import UTC, datetime
from typing import Literal, TypeAlias

import polars as pl

from slate_env.lazy import naming_the_extra
from slate_env.numerics.arrays import Floats

DateOrder: TypeAlias = Literal["day-first", "month-first", "year-first"]
_CLOCK = r"(?i)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s*([ap])\.?m\b\.?)?"
LATEST_CLOCK = 240_000_000  # 24:00:00.000 as digits. Times since 1970 are larger in any unit
_NO_YEAR = 2000  # stands in where a text has none
_QUICK_FORMATS = ("%Y-%m-%dT%H:%M:%S.%3fZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S")


def as_number(text: pl.Expr) -> pl.Expr:
    """With a decimal point or comma. Anything else, and what is not finite, becomes null."""
    number = text.str.strip_chars().str.replace(",", ".", literal=True).cast(float, strict=False)
    return pl.when(number.is_finite()).then(number)


def quick_reader(text: pl.Expr, example: str) -> pl.Expr:
    """Reads the times that are spelled like this one at Polars' full speed, and others as null."""
    for spelling in _QUICK_FORMATS if example[:4].isdigit() else ():  # %Y would take 04-03-14 too
        times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
        probe = pl.select(pl.lit(example).str.to_datetime(spelling, strict=False))
        if probe.item() is not None:
            return times.to_physical().cast(float)
    return pl.when(~text.str.contains(r"^\s*[1-9]\d{0,2},\d{3}\s*$")).then(
        as_number(text)
    )  # 1,200?


def is_clock(text: str) -> bool:
    return bool(re.fullmatch(_CLOCK, text.strip()))


def may_start_with_year(text: str) -> bool:
    """As 14-04-03 may. With slashes or points that order is rare, so the user must ask for it."""
    return bool(re.search(r"(?<![\d./-])\d\d-\d\d-\d\d(?!\d)", text))


def readings(texts: pl.Series, order: DateOrder | None) -> list[pl.Series]:
    """Microseconds, or null where unreadable. One for each date order that the texts allow.

    03/04/2014 has two readings and 03-04-14 three, of which day-first comes first. Polars reads
    the clocks, and dateutil each different date and time zone.
    """
    texts = texts.str.replace(r"(/\d{4}):", "$1 ")  # as web servers write
    hours, minutes, seconds, half = texts.str.extract_groups(_CLOCK).struct.unnest()
    hours, minutes, half = hours.cast(float), minutes.cast(float), half.str.to_lowercase()
    hours = (hours % 12 + 12 * (half == "p").cast(float)).fill_null(hours)
    seconds = seconds.str.replace(",", ".", literal=True).cast(float).fill_null(0)
    clocks = (1e6 * (3600 * hours + 60 * minutes + seconds)).round().fill_null(0)
    clocks = clocks.set(((hours > 24) | (minutes > 59) | (seconds >= 61)).fill_null(False), None)

    days = _without_clocks(texts)
    distinct = days.drop_nulls().unique()
    orders: list[DateOrder] = [order] if order else ["day-first", "month-first"]
    if not order and any(map(may_start_with_year, distinct)):
        orders.append("year-first")
    midnights = [[_midnight(day, each) for day in distinct] for each in orders]
    fewest = min(found.count(None) for found in midnights)
    likely = dict.fromkeys(tuple(found) for found in midnights if found.count(None) == fewest)
    return [
        clocks + days.replace_strict(distinct, pl.Series(found, dtype=pl.Float64), default=None)
        for found in likely
    ]


def readings_if_times(texts: pl.Series, order: DateOrder | None) -> list[pl.Series]:
    """The readings of a column that may hold something else: none, unless most of it is times."""
    filled = texts.filter(texts != "")
    if 2 * len(filled) <= len(texts):
        return []
    quick = pl.select(quick_reader(pl.lit(texts), filled[0])).to_series()
    if 2 * quick.count() > len(texts):
        return [quick]
    sample = filled.head(20)  # dateutil is slow on many different texts
    return readings(texts, order) if 2 * readings(sample, order)[0].count() > len(sample) else []


def lack_years(texts: pl.Series) -> pl.Series:
    """Whether each readable text, such as 14:05, Monday or 5 minutes, leaves the year open."""
    days = _without_clocks(texts)
    lacking = [
        day
        for day in days.unique()
        if _midnight(day, "day-first") != _midnight(day, "day-first", _NO_YEAR + 4)
    ]
    return days.is_in(lacking)


def may_lack_year(microseconds: Floats) -> bool:
    """A quick test, which spares most columns `lack_years`."""
    return bool(microseconds.min() < 1e6 * datetime(_NO_YEAR + 1, 1, 3, tzinfo=UTC).timestamp())


def _without_clocks(texts: pl.Series) -> pl.Series:
    return texts.str.replace(_CLOCK, "00:00")


def _midnight(text: str, order: DateOrder, year: int = _NO_YEAR) -> float | None:
    with naming_the_extra():
        from dateutil import parser

    # dateutil reads GMT+0200 as two hours behind, and JavaScript adds the zone's name.
    text = re.sub(r"(?:GMT|UTC)(?=[+-])|\(.*\)", "", text)
    day_first, year_first = order == "day-first", order == "year-first"
    if year_first:  # with its century, the year cannot be taken for a day or a month
        text = re.sub(
            r"(?<![\d./-])\d\d(?=[./-]\d\d?[./-]\d\d?(?!\d))",
            lambda short: str(parser.parserinfo().convertyear(int(short[0]))),
            text,
        )
    numeric = re.search(r"(?<![\d./-])(\d\d?)[./-](\d\d?)[./-]\d{2,4}", text)
    if numeric and year_first:
        return None  # such as 03-04-2014
    if not (numeric or re.search(r"\d{4}[./-]\d|\d{8}T|00:00|[^\W\d]{3}", text)):
        return None  # dateutil would take a stray number for a day of the month
    try:
        with warnings.catch_warnings(action="error"):  # of a time zone that it does not know
            moment = parser.parse(
                text,
                default=datetime(year, 1, 1),
                dayfirst=day_first and bool(numeric),
                yearfirst=year_first,
            )
    except (ValueError, OverflowError, Warning):
        return None
    if numeric and int(numeric[1]) != (moment.day if day_first else moment.month):
        return None  # dateutil has tried the other order
    return 1e6 * moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
