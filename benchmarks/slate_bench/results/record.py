"""The record of one run."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from slate_agents.registry import current_target
from slate_bench.results.definition import Definition, digest
from slate_bench.results.migration import from_version_1
from slate_env.storage.files import Format

_FORMAT = Format("result", 2, "slate-bench run")
_REGRET_COLUMNS = {"interactions", "regret"}


class Run(msgspec.Struct, frozen=True):
    """All that decides a run's numbers."""

    task: str
    definition: Definition
    agent: str  # its name, with any changed settings: the label on the leaderboard
    target: str  # "module:Class"
    code: str  # the fingerprint of the agent's own code
    settings: dict[str, Any]
    device: str
    seed: int
    library: str = ""  # the fingerprint of slate-env's code

    def version(self) -> str:
        """The same for runs that differ only in their seed."""
        return digest(replace(self, seed=0))


class Scores(msgspec.Struct, frozen=True):
    score: float  # the expected reward of a slate, or in a session of an episode
    optimum: float | None  # unknown in a session, and in a world with no oracle
    optimum_exact: bool
    uniform: float  # the score of uniformly random slates
    distinct_slates: int
    train_seconds: float = 0.0
    seconds_per_slate: float = 0.0
    curve: dict[str, list[float | None]] = {}  # "step", "score" and each loss, at the same points
    model_score: float | None = None  # the score by the paper's response model, for its agents
    regret: dict[str, list[float]] | None = None  # online: "interactions", and "regret" up to each
    myopic: float | None = None  # in a session, the score of the myopic oracle
    bounds: tuple[float | None, float | None] = (None, None)  # of any score, where they are known
    online_reward: float | None = None  # online with no optimum: the mean reward while learning
    measures: dict[str, float] = {}  # further figures of the track's own

    def __post_init__(self) -> None:
        for table, needed in ((self.curve or None, {"step"}), (self.regret, _REGRET_COLUMNS)):
            if table is not None:
                lengths = set(map(len, table.values()))
                if not needed <= table.keys() or len(lengths) > 1 or 0 in lengths:
                    raise ValueError("a curve is not whole")

    @property
    def reference_score(self) -> float | None:
        """What a normalised score of 1 stands for."""
        return self.myopic if self.optimum is None else self.optimum

    @property
    def cumulative_regret(self) -> float | None:
        return self.regret["regret"][-1] if self.regret else None

    @property
    def objective(self) -> float:
        """What ranks and tunes agents: the score, or online the mean reward of the whole run."""
        if self.regret is None:
            return self.score if self.online_reward is None else self.online_reward
        return (self.optimum or 0) - self.regret["regret"][-1] / self.regret["interactions"][-1]


class Result(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run and how it ended: with `scores`, or with an `error`."""

    run: Run
    scores: Scores | None = None
    error: str | None = None
    traceback: str = ""
    machine: dict[str, str] = {}  # the hardware, and the versions of the packages
    time: float = 0.0  # when it ended, or was last asked for; the newest version is the one shown
    sweep: dict[str, Any] = {}  # its value of each thing that a sweep varied
    sweep_ids: dict[str, str] = {}  # and the hash of the last sweep of each that it was part of
    reads: dict[str, str] = {}  # from version 1: the hash of each file that the agent opened

    def encode(self) -> bytes:
        return msgspec.json.encode(_FORMAT.stamp(msgspec.to_builtins(self)))


class _Stamp(msgspec.Struct):
    format: Any = None
    format_version: Any = None


def decode(data: bytes, path: Path) -> Result:
    with _FORMAT.reading(path, AttributeError):
        stamp = msgspec.json.decode(data, type=_Stamp)
        _FORMAT.check(msgspec.structs.asdict(stamp), path)
        if stamp.format_version == 1:
            result = msgspec.convert(from_version_1(msgspec.json.decode(data)), Result)
        else:
            result = msgspec.json.decode(data, type=Result)
    return replace(result, run=replace(result.run, target=current_target(result.run.target)))
