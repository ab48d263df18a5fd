"""Tasks. Their definitions are frozen: a change makes old results incomparable."""

from dataclasses import dataclass, field
from typing import Any

SCORED_SLATES = 100_000
LEADERBOARD_SEEDS = range(20)
FIRST_TUNING_SEED = 1000
TRACKS = ("offline", "online", "assortment", "session")  # on the last three, agents learn by acting


@dataclass(frozen=True)
class Task:
    """A world's arguments, a track and a budget. Seed s is the world's seed and the logs'."""

    env_id: str
    budget: int  # logged slates, or interactions
    arguments: dict[str, Any] = field(default_factory=dict)
    track: str = "offline"
    scored_slates: int = SCORED_SLATES
    # For a fitted world. A file stands here, and among the arguments, as the hash of its content.
    logs: str | None = None  # to train on, in place of slates that the world labels
    features: str | None = None  # item embeddings that agents are given
    most_responses: int | None = None  # slates with more are taken out of the logs
    context_model: bool = False  # the world is a model of the kind that the planner learns
    ranked_share: float = 0.0  # of the logged slates come from a greedy ranker, and not at random

    def __post_init__(self) -> None:
        # msgspec leaves unset the fields that a stored result lacks, and would hash it otherwise.
        vars(self).update({name: getattr(self, name) for name in self.__dataclass_fields__})

    @property
    def by_regret(self) -> bool:
        """Whether cumulative regret ranks its agents, and not the score."""
        return self.track in ("online", "assortment")

    def __str__(self) -> str:
        arguments = "".join(f", {name}={value}" for name, value in self.arguments.items())
        slates = "logged slates" if self.logs is None else f"real slates ({self.logs})"
        slates = slates if self.track == "offline" else "interactions"
        most = self.most_responses
        kept = "" if most is None else f", less those with over {most} responses"
        kept += f", {self.ranked_share:.0%} from a greedy ranker" if self.ranked_share else ""
        features = "" if self.features is None else f"; features ({self.features})"
        return f"{self.env_id}{arguments}; {self.budget:,} {slates}{kept}{features}"


@dataclass(frozen=True)
class NamedTask:
    """A task, its name on the leaderboard, and the path of each file that it names by hash."""

    name: str
    definition: Task
    files: dict[str, str] = field(default_factory=dict)


TASKS = {
    "sim-100": Task("SlateSim-v0", 100_000),
    "sim-100-scarce": Task("SlateSim-v0", 10_000),
    "sim-100-biased": Task("SlateSim-v0", 100_000, ranked_share=0.8),
    "sim-1000": Task("SlateSim-v0", 1_000_000, {"n_items": 1000}),
    "personal": Task("SlateSimPersonal-v0", 1_000_000),
    "sim-100-online": Task("SlateSim-v0", 100_000, track="online"),
    "sim-1000-online": Task("SlateSim-v0", 20_000, {"n_items": 1000}, "online"),
    "personal-online": Task("SlateSimPersonal-v0", 100_000, track="online"),
    "assortment": Task("SlateAssortment-v0", 200_000, track="assortment"),
    "assortment-personal": Task("SlateAssortment-v0", 200_000, {"n_users": 5}, "assortment"),
    "session": Task("SlateSession-v0", 100_000, {"slate_size": 5}, "session"),
    "session-choice": Task(
        "SlateSession-v0", 100_000, {"slate_size": 5, "click_model": "choice"}, "session"
    ),
}
