"""Progress bars, and a line for each run that ends, on standard error."""

import sys

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from slate_bench.results.record import Result, Run
from slate_bench.terminal import defused, printable, say, significant


class Display:
    def __init__(self, total: int) -> None:
        console = Console(stderr=True)
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
            refresh_per_second=4,
        )
        self._total, self._ended = total, 0
        self._overall = self.bars.add_task(f"{total} runs", total=total)
        self._running: dict[str, TaskID] = {}
        self._tracebacks: set[str] = set()

    def training(self, run: Run, done: float) -> None:
        if (title := _title(run)) not in self._running:
            self._running[title] = self.bars.add_task(title, total=1)
        self.bars.update(self._running[title], completed=done)

    def skipped(self, count: int) -> None:
        self._ended += count
        self.bars.advance(self._overall, count)

    def ended(self, result: Result) -> None:
        self.skipped(1)
        if (bar := self._running.pop(title := _title(result.run), None)) is not None:
            self.bars.remove_task(bar)
        if result.traceback not in self._tracebacks:  # twenty seeds tend to fail alike
            self._tracebacks.add(result.traceback)
            print(defused(result.traceback), end="", file=sys.stderr)
        outcome = (
            significant(result.scores.score, 3) if result.scores else f"failed: {result.error}"
        )
        if result.scores and result.scores.regret:
            outcome += f", after a regret of {significant(result.scores.cumulative_regret or 0, 0)}"
        say(f"[{self._ended}/{self._total}] {title}: {outcome}")


def _title(run: Run) -> str:
    return printable(f"{run.agent} on {run.task}, seed {run.seed}")
