"""Tasks. The reference ones are frozen: a change would make old results incomparable."""

from slate_bench.tasks.logging_policies import follows_interest, mostly_greedy
from slate_bench.tasks.task import Task

LEADERBOARD_SEEDS = range(20)
FIRST_TUNING_SEED = 1000

_FIVE = {"slate_size": 5}
TASKS = {
    "sim-100": Task("SlateSim-v0", 100_000, track="offline"),
    "sim-100-scarce": Task("SlateSim-v0", 10_000, track="offline"),
    "sim-100-biased": Task("SlateSim-v0", 100_000, {}, "offline", mostly_greedy),
    "sim-1000": Task("SlateSim-v0", 1_000_000, {"n_items": 1000}, "offline"),
    "personal": Task("SlateSimPersonal-v0", 1_000_000, track="offline"),
    "sim-100-online": Task("SlateSim-v0", 100_000, track="online"),
    "sim-1000-online": Task("SlateSim-v0", 20_000, {"n_items": 1000}, "online"),
    "personal-online": Task("SlateSimPersonal-v0", 100_000, track="online"),
    "assortment": Task("SlateAssortment-v0", 200_000, track="assortment"),
    "assortment-personal": Task("SlateAssortment-v0", 200_000, {"n_users": 5}, "assortment"),
    "session": Task("SlateSession-v0", 100_000, _FIVE, "session"),
    "session-choice": Task(
        "SlateSession-v0", 100_000, _FIVE | {"click_model": "choice"}, "session"
    ),
    "session-offline": Task("SlateSession-v0", 100_000, _FIVE, "session-offline", follows_interest),
}
