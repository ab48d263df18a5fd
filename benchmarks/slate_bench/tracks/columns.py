"""The columns that tracks are reported by, and the text of their cells."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from slate_bench.terminal import decimals_for

if TYPE_CHECKING:
    from slate_bench.results.intervals import Estimate
    from slate_bench.results.rows import Row

DASH = "–"


class Cell(NamedTuple):
    text: str
    value: float | str | None = None  # what it sorts by


class Column(NamedTuple):
    heading: str
    meaning: str
    cell: "Callable[[Row], Cell]"


class Measure(NamedTuple):
    """A mean over seeds that ranks agents."""

    heading: str
    meaning: str
    of: "Callable[[Row], Estimate | None]"
    fewest_decimals: int = 2

    def spec(self, row: "Row") -> str:
        """The format of this row's figures, with three significant digits."""
        found = self.of(row)
        return f",.{decimals_for(found.mean if found else 0, self.fewest_decimals)}f"

    def columns(self, interval: str = "95% interval") -> list[Column]:
        def mean(row: "Row") -> Cell:
            return number(getattr(self.of(row), "mean", None), self.spec(row))

        def ends(row: "Row") -> Cell:
            found, spec = self.of(row), self.spec(row)
            if found is None or found.low is None:
                return Cell(DASH)
            return Cell(f"{found.low:z{spec}} to {found.high:z{spec}}", found.low)

        meaning = "95%, by Student's t over seeds"
        return [Column(self.heading, self.meaning, mean), Column(interval, meaning, ends)]

    def lead(self, heading: str = "lead") -> Column:
        meaning = "over the next agent on shared seeds, ± 95%; * marks a significant one"
        return Column(heading, meaning, lambda row: difference(row.lead_estimate, self.spec(row)))


SCORE = Measure("score", "The expected reward of a slate under the true world", lambda r: r.score)
RETURN = Measure("return", "The expected reward of a whole episode", lambda row: row.score)


def score_columns(rows: Sequence["Row"]) -> list[Column]:
    def gap(row: "Row") -> Cell:
        return number(None if row.optimum is None else row.optimum - row.mean, SCORE.spec(row))

    regret = [Column("regret", "The optimum minus the score", gap)]
    return [*SCORE.columns(), *regret * any(r.optimum is not None for r in rows), SCORE.lead()]


def return_columns(rows: Sequence["Row"]) -> list[Column]:
    def gain(row: "Row") -> Cell:
        gains = [s.score - s.myopic for s in row.by_seed.values() if s.myopic is not None]
        return difference(None if row.sees_world else row.difference(gains), RETURN.spec(row))

    meaning = "The paired difference to the myopic oracle, with its 95% interval"
    over = [Column("over myopic", meaning, gain)] * any(row.myopic is not None for row in rows)
    return [*RETURN.columns(), *over, RETURN.lead()]


def return_notes(rows: Sequence["Row"]) -> list[str]:
    note = (
        "The optimum is unknown. The oracle is myopic: it shows the slate with the most reward in "
        "this step, and an agent that plans ahead can beat it."
    )
    return [note] * any(row.myopic is not None for row in rows)


def number(value: float | None, spec: str = ".2f") -> Cell:
    return Cell(DASH if value is None else format(value, f"z{spec}"), value)


def significant_number(value: float | None, fewest: int = 2) -> Cell:
    return number(value, f",.{decimals_for(value or 0, fewest)}f")


def with_margin(found: "Estimate", spec: str) -> str:
    """What follows a mean: its margin, or both ends if the possible range has cut one."""
    if found.low is None or found.high is None:
        return ""
    if math.isclose(found.high - found.mean, found.mean - found.low, rel_tol=1e-6, abs_tol=1e-9):
        return f" ±{found.high - found.mean:{spec}}"
    return f" ({found.low:z{spec}} to {found.high:z{spec}})"


def difference(found: "Estimate | None", spec: str) -> Cell:
    if found is None:
        return Cell(DASH)
    if found.excludes_zero and not float(format(found.mean, spec).replace(",", "")):
        spec = ".1g"
    mark = "*" if found.excludes_zero else ""
    return Cell(f"{found.mean:+z{spec}}{with_margin(found, spec)}{mark}", found.mean)
