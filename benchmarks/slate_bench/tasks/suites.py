"""Suites: named lists of tasks, agents and seeds."""

from dataclasses import dataclass, replace

from slate_bench.tasks import LEADERBOARD_SEEDS, TASKS
from slate_bench.tracks import TRACKS


@dataclass(frozen=True)
class Variant:
    """A change to the task of a model file that the user gives."""

    n_items: int | None = None
    response_share: float | None = None  # h: train only on slates with at most h·k responses

    def __str__(self) -> str:
        if self.n_items:
            return f"a model at {self.n_items:,} items"
        share = self.response_share
        return f"a model's slates with at most {share:.0%} responses" if share else "a model"


@dataclass(frozen=True)
class Part:
    tasks: tuple[str | Variant, ...]
    agents: tuple[str, ...]
    seeds: int
    open: bool = True  # whether a user's agent runs on these tasks without asking for them


_CORE = ("list-cvae", "greedy-mlp", "position-table", "random", "oracle")
_RANKERS = ("pairwise-mlp", "position-mlp", "ar-position-mlp", "greedy-lstm", "ar-lstm")
_PAPER = ("list-cvae", "greedy-mlp", *_RANKERS, "random")
_ALL_OFFLINE = ("planner", *_CORE, *_RANKERS)
_MEDIUM = Part((Variant(),), _ALL_OFFLINE, 10)
_LARGE = Part((Variant(1_000_000), Variant(2_000_000)), _PAPER, 3)
_GENERALISATION = Part(
    tuple(Variant(response_share=h) for h in (0.8, 0.6, 0.4, 0.2)),
    ("list-cvae", "greedy-mlp", "ar-lstm"),  # the best two rankers of the medium run
    5,
)
_TASKS = {
    track: tuple(name for name, task in TASKS.items() if task.track == track) for track in TRACKS
}
_SEEDS = len(LEADERBOARD_SEEDS)
_OFFLINE = (
    Part(tuple(t for t in _TASKS["offline"] if t != "sim-100-biased"), _ALL_OFFLINE, _SEEDS),
    Part(("sim-100-biased",), _ALL_OFFLINE, 10),
)
_ONLINE = (
    Part(_TASKS["online"], ("planner", "position-thompson", "random", "oracle"), _SEEDS),
    Part(_TASKS["online"], ("ppo",), 10),
    Part(_TASKS["online"], ("wolpertinger",), 5),
)
_ASSORTMENT = (Part(_TASKS["assortment"], ("mnl-ucb", "mnl-thompson", "random", "oracle"), _SEEDS),)
_SESSION = (
    Part(_TASKS["session"], ("slateq", "random", "oracle"), 10),
    Part(_TASKS["session"], ("latent-sac", "ppo", "wolpertinger"), 5),
)
_SESSION_OFFLINE = Part(
    _TASKS["session-offline"], ("slateq", "behaviour-cloning", "random", "oracle"), 10
)
SUITES = {
    "quick": (Part(("sim-100", "sim-100-scarce"), ("planner", *_CORE), 8),),
    "paper": (Part(("sim-100", "sim-1000", "personal"), _PAPER, 20),),
    "offline": _OFFLINE,
    "online": _ONLINE,
    "assortment": _ASSORTMENT,
    "session": _SESSION,
    "session-offline": (_SESSION_OFFLINE,),
    # Most agents that define `fit` expect user ids, which a session does not show.
    "reference": (
        *_OFFLINE,
        *_ONLINE,
        *_ASSORTMENT,
        *_SESSION,
        replace(_SESSION_OFFLINE, open=False),
    ),
    "real-data": (_MEDIUM, _LARGE, _GENERALISATION),
    "real-medium": (_MEDIUM,),
    "real-large": (_LARGE,),
    "real-generalisation": (_GENERALISATION,),
}


def reference_seeds(agent: str, task: str) -> range:
    """Those that ship. The slowest agents have fewer."""
    parts = (p for p in SUITES["reference"] if agent in p.agents and task in p.tasks)
    return range(next((part.seeds for part in parts), _SEEDS))


def task_seeds(task: str) -> range:
    """Those that a submission needs: all that any reference agent has."""
    return range(max(part.seeds for part in SUITES["reference"] if task in part.tasks))
