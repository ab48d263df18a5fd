from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from tyro.conf import arg

_SIZES = {2_000: 100, 20_000: 100, 200_000: 20}  # worlds for each number of slates


@dataclass(frozen=True, kw_only=True)
class Study:
    """Set the answers of recommend against the truth, on users whose behaviour is known."""

    kind: Annotated[list[str], arg(metavar="NAME")] = field(default_factory=list)
    """Of users, such as choice or trend. By default all, which takes about an hour on two cores."""
    slates: Annotated[list[int], arg(metavar="N")] = field(default_factory=list)
    """The size of the logs. By default 2,000, 20,000 and 200,000."""
    worlds: Annotated[int | None, arg(metavar="N")] = None
    """For each kind, size and logging policy. By default 100, or 20 of the largest."""
    jobs: Annotated[int | None, arg(metavar="N")] = None
    """Processes. By default, one for each core."""
    format: Literal["table", "json"] = "table"
    """json gives the same figures to scripts."""

    def __call__(self) -> int:
        import functools
        import itertools
        import json
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        from slate_bench.experiments.known_users import KINDS
        from slate_bench.experiments.recommend_study import summary, trial
        from slate_bench.terminal import progress_bar
        from slate_env.numerics.checks import one_of, whole_number

        kinds = [one_of("kind", name, KINDS) for name in self.kind] or [*KINDS]
        sizes = [whole_number("slates", n, 1000, 2_000_000) for n in self.slates] or [*_SIZES]
        given = None if self.worlds is None else whole_number("worlds", self.worlds, 1)
        cells, rows = list(itertools.product(kinds, (False, True), sizes)), []
        with (
            ProcessPoolExecutor(self.jobs, get_context("spawn")) as pool,
            progress_bar("Studying") as advance,
        ):
            for cell in cells:
                seeds = range(given or _SIZES.get(cell[2], 20))
                names = dict(zip(("kind", "confounded", "slates"), cell, strict=True))
                rows.append(names | summary(list(pool.map(functools.partial(trial, *cell), seeds))))
                advance(1 / len(cells))
        print(json.dumps(rows, indent=2) if self.format == "json" else _table(rows))
        return 0


def _table(rows: list[dict[str, Any]]) -> str:
    from slate_bench.terminal import text_table

    def lead(row: dict[str, Any], name: str) -> str:
        return f"{row[f'over_{name}']:+z.1%} ± {2 * row[f'over_{name}_error']:.1%}"

    lines = [
        (
            *(row["kind"], "confounded" if row["confounded"] else "uniform", f"{row['slates']:,}"),
            *(f"{row[name]:.0%}" for name in ("coverage", "width", "wrongly_better")),
            *(f"{row['of_optimum']:.1%}", lead(row, "most_clicked"), lead(row, "logged")),
            ", ".join(f"{name} {count}" for name, count in row["click_models"].items()),
        )
        for row in rows
    ]
    headings = (
        *("users", "logs", "slates", "covered", "width", "wrongly better", "of optimum"),
        *("over most clicked", "over logged", "click models"),
    )
    return text_table(headings, lines, range(2, 9))
