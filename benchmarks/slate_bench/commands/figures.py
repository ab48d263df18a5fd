import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from slate_bench.commands.options import RunOptions
from slate_bench.errors import UsageError
from slate_bench.tasks.named import NamedTask
from slate_env.numerics.checks import whole_number

if TYPE_CHECKING:
    from slate_bench.entries.entry import Entry
    from slate_bench.reporting.leaderboard import Leaderboard
    from slate_bench.results.rows import Row


@dataclass(frozen=True, kw_only=True)
class Figures(RunOptions):
    """Draw the List-CVAE paper's figures into OUT/figures, and print the numbers behind them."""

    folder: Annotated[Positional[Path | None], arg(metavar="DIR")] = None
    """The results for the learning curves. By default, those that ship in the package."""
    seeds: Annotated[int, arg(metavar="N")] = 10
    """For each value of β, or size. These runs, and those of the latent space, are done now."""
    real_data: Annotated[Path | None, arg(metavar="LOGS")] = None
    """Draw figures 5 and 6 instead, from DIR's runs of the suite real-data and the model's logs."""
    regret: bool = False
    """Draw the online tasks' regret instead, and run the MNL agents at four sizes of catalogue."""

    def __call__(self) -> int:
        from slate_bench.experiments import curves, latent, variety
        from slate_bench.reference import reference_results
        from slate_bench.reporting.figures import save
        from slate_bench.reporting.leaderboard import build
        from slate_bench.results.store import read_folder
        from slate_bench.terminal import say

        results = reference_results() if self.folder is None else read_folder(self.folder)
        if self.regret:
            return self._regret(build(results))
        if self.real_data:
            return self._real_data(build(results), self.real_data)
        if not any(result.run.task in curves.TASKS for result in results):
            raise UsageError(f"{self.folder} has no runs of {', '.join(curves.TASKS)}")
        folder = self.out / "figures"

        entry, rows = self._sweep(variety.BETAS)
        save(curves.learning_curves(build(results)), folder / "learning-curves.png")
        if any(row.failures for row in rows):
            return 1
        points = [variety.summary(row) for row in rows]
        save(variety.clicks_against_variety(points), folder / "variety.png")

        say("Training the two-dimensional models")
        maps = [
            latent.latent_maps("sim-1000", beta, entry.settings, self.device)
            for beta in latent.BETAS
        ]
        save(latent.latent_space(maps), folder / "latent-space.png")
        say(f"The figures are in {folder}")
        centres = [found.summary() for row in maps for found in row]
        print(json.dumps({"variety": points, "latent_space": centres}, indent=2))
        return 0

    def _real_data(self, leaderboard: "Leaderboard", logs: Path) -> int:
        from slate_bench.experiments import real_data
        from slate_bench.reporting.figures import save
        from slate_env import Logs

        figures = real_data.figures(leaderboard, Logs.load(logs))
        if len(figures) == 1:
            raise UsageError("--real-data needs a DIR with runs on a model: see run real-data")
        for name, figure in figures.items():
            save(figure, self.out / "figures" / name)
            print(self.out / "figures" / name)
        return 0

    def _regret(self, leaderboard: "Leaderboard") -> int:
        from slate_bench.experiments import regret
        from slate_bench.reporting.figures import save

        if not any(board.has_regret for board in leaderboard.boards):
            raise UsageError(f"{self.folder} has no runs of online or assortment tasks")
        _, sweep = self._runs(regret.RULES, [regret.assortment_of(n) for n in regret.SIZES])
        save(regret.against_time(leaderboard), self.out / "figures" / "regret.png")
        if any(row.failures for board in sweep.boards for row in board.rows):
            return 1
        save(regret.against_the_bound(sweep), self.out / "figures" / "assortment-bound.png")
        print(json.dumps(regret.slopes(sweep), indent=2))
        return 0

    def _sweep(self, betas: tuple[float, ...]) -> "tuple[Entry, list[Row]]":
        entry, sweep = self._runs([("list-cvae", {"beta": beta}) for beta in betas], ["sim-100"])
        rows = sweep.boards[0].rows
        return entry, sorted(rows, key=lambda row: row.run.settings["beta"])

    def _runs(
        self, agents: Sequence[tuple[str, dict[str, object]]], tasks: Sequence[str | NamedTask]
    ) -> "tuple[Entry, Leaderboard]":
        """Of these agents with these settings. The entry is the last one's."""
        from slate_bench.entries.entry import find_entry
        from slate_bench.execution.choosing import open_executor
        from slate_bench.execution.job import make_job
        from slate_bench.execution.runner import configure_all, run_jobs
        from slate_bench.reporting.leaderboard import build

        seeds, jobs = range(whole_number("--seeds", self.seeds, 1, 1000)), []
        with closing(open_executor(self.jobs, self.scheduler)) as executor:
            for name, changes in agents:
                values, found = self.changed_settings() | changes, find_entry(name)
                (entry,) = configure_all(executor, [found], values, self.device, self.timeout)
                jobs += [
                    make_job(entry, t, s, self.device, self.timeout) for t in tasks for s in seeds
                ]
            return entry, build(run_jobs(executor, jobs, self.out, redo=False))
