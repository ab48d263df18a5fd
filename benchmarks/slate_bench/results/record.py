"""The record of one run."""

import hashlib
import math
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from slate_agents.registry import current_target
from slate_bench.tasks.task import TASKS, Task
from slate_env.storage.files import Format

_FORMAT = Format("result", 1, "slate-bench run")
# For results that record no bounds. Those of the other tasks are 10 clicks.
_CEILINGS = {"assortment": 1, "assortment-personal": 1, "session": 250, "session-choice": 50}
_REGRET_COLUMNS = {"interactions", "regret"}


class Run(msgspec.Struct, frozen=True):
    """All that decides a run's numbers."""

    task: str
    definition: Task
    agent: str  # its name, with any changed settings: the label on the leaderboard
    target: str  # "module:Class"
    code: str  # the fingerprint of the agent's code
    settings: dict[str, Any]
    device: str
    seed: int
    library: str = ""  # the fingerprint of slate-env's own code

    def version(self) -> str:
        """The same for runs that differ only in their seed."""
        return digest(msgspec.structs.replace(self, seed=0))


class Scores(msgspec.Struct, frozen=True):
    score: float  # the expected reward of a slate, or in a session of an episode
    optimum: float | None  # unknown in a session
    optimum_exact: bool
    uniform: float  # the score of uniformly random slates
    distinct_slates: int
    train_seconds: float
    seconds_per_slate: float
    curve: dict[str, list[float | None]]  # "step", "score" and each loss, at the same points
    model_score: float | None = None  # the score by the paper's response model, for its agents
    regret: dict[str, list[float]] | None = None  # online: "interactions", and "regret" up to each
    myopic: float | None = None  # in a session, the score of the myopic oracle
    bounds: tuple[float | None, float | None] | None = None  # of any score; None in them is open

    def __post_init__(self) -> None:
        for table, needed in ((self.curve or None, {"step"}), (self.regret, _REGRET_COLUMNS)):
            if table is not None:
                lengths = set(map(len, table.values()))
                if not needed <= table.keys() or len(lengths) > 1 or 0 in lengths:
                    raise ValueError("a curve is not whole")

    @property
    def yardstick(self) -> float:
        """What a normalised score of 1 stands for."""
        return (self.myopic if self.optimum is None else self.optimum) or 0.0

    @property
    def cumulative_regret(self) -> float | None:
        return self.regret["regret"][-1] if self.regret else None

    @property
    def merit(self) -> float:
        """What ranks and tunes agents: the score, or online the mean reward of the whole run."""
        if self.regret is None:
            return self.score
        return self.yardstick - self.regret["regret"][-1] / self.regret["interactions"][-1]


class Result(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run and how it ended: with `scores`, or with an `error`."""

    run: Run
    scores: Scores | None = None
    error: str | None = None
    traceback: str = ""
    machine: dict[str, str] = {}  # the hardware, and the versions of the packages
    time: float = 0.0  # when it ended, or was last asked for; the newest version is the one shown
    reads: dict[str, str] = {}  # in results of 0.1.0, the hash of each file that the agent opened

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that the score could have been."""
        if self.scores and self.scores.bounds:
            low, high = self.scores.bounds
            return -math.inf if low is None else low, math.inf if high is None else high
        return 0, _CEILINGS.get(self.run.task, 10 if self.run.task in TASKS else math.inf)

    def encode(self) -> bytes:
        return msgspec.json.encode(_FORMAT.stamp(msgspec.to_builtins(self)))


class _Stamp(msgspec.Struct):
    format: Any = None
    format_version: Any = None


def decode(data: bytes, path: Path) -> Result:
    with _FORMAT.reading(path):
        _FORMAT.check(msgspec.structs.asdict(msgspec.json.decode(data, type=_Stamp)), path)
        result = msgspec.json.decode(data, type=Result)
    for name in [name for name in result.reads if name.endswith((".nbi", ".nbc"))]:
        del result.reads[name]  # Numba's cache, which is no input
    return replace(result, run=replace(result.run, target=current_target(result.run.target)))


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]
