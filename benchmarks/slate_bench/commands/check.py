import random
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg


@dataclass(frozen=True)
class Check:
    """Check that a submission is whole, and rerun one seed of each of its rows."""

    folder: Annotated[Positional[Path], arg(metavar="DIR")]
    """The submission: an agent's files, and the runs that run --out DIR wrote."""
    agent: Annotated[str | None, arg(metavar="AGENT")] = None
    """The agent, if its code is not in the folder."""
    seed: Annotated[int | None, arg(metavar="N")] = None
    """The seed to rerun, less 10 on a task that has only 10. By default, one at random."""
    tolerance: float = 1e-6
    """How far the rerun's score may be off. Networks train differently on other processors."""

    def __call__(self) -> int:
        from slate_bench.commands.submission import check_submission
        from slate_bench.tasks import LEADERBOARD_SEEDS
        from slate_bench.terminal import printable
        from slate_env.numerics.checks import real_number, whole_number

        seed = random.choice(LEADERBOARD_SEEDS) if self.seed is None else self.seed
        whole_number("--seed", seed, 0, LEADERBOARD_SEEDS[-1])
        real_number("--tolerance", self.tolerance, 0)
        status = 0
        for passed, finding in check_submission(self.folder, self.agent, seed, self.tolerance):
            print("ok  " if passed else "FAIL", printable(finding), flush=True)
            status |= not passed
        return status
