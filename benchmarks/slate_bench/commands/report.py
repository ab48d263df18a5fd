from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg


@dataclass(frozen=True)
class Report:
    """Print the leaderboard of a folder of results, or of the reference results."""

    folder: Annotated[Positional[Path | None], arg(metavar="DIR")] = None
    """Results at any depth below it are read. By default, those that ship in the package."""
    format: Literal["table", "markdown", "csv", "json", "html"] = "table"
    """html is one file that needs nothing else."""
    with_reference: bool = False
    """Rank the folder's agents among the reference results for the same tasks and seeds."""

    def __call__(self) -> int:
        from slate_bench.reference import reference_results
        from slate_bench.reporting.formats import render
        from slate_bench.reporting.leaderboard import build
        from slate_bench.results.store import read_folder
        from slate_bench.terminal import say

        results = reference_results() if self.folder is None else read_folder(self.folder)
        leaderboard = build(results, reference_results() if self.with_reference else ())
        for agent, count in Counter(r.run.agent for r in leaderboard.superseded).items():
            say(f"{count} runs of {agent} are left out: it has since run with other code or files")
        print(render(leaderboard, self.format), end="")
        return 0
