"""The reference agents by name. A new one is a file and a line in this table."""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

from slate_env.lazy import naming_the_extra
from slate_env.numerics.checks import one_of

if TYPE_CHECKING:
    from slate_agents.agent import Agent


class Listing(NamedTuple):
    target: str
    tracks: tuple[str, ...]  # its own first
    summary: str


def _listing(target: str, tracks: str, summary: str) -> Listing:
    return Listing(f"slate_agents.{target}", tuple(tracks.split()), summary)


_ACTING = "online assortment session"
_ALL = f"offline {_ACTING} session-offline"
AGENTS = {
    "random": _listing("baselines.random:Random", _ALL, "a logged slate at random"),
    "oracle": _listing("baselines.oracle:Oracle", _ALL, "the world's optimum; sees the world"),
    "position-table": _listing(
        "baselines.position_table:PositionTable", "offline", "the best click rate at each position"
    ),
    "greedy-mlp": _listing("rankers.mlp:GreedyMLP", "offline", "the top k items by click score"),
    "pairwise-mlp": _listing("rankers.mlp:PairwiseMLP", "offline", "the same, with a ranking loss"),
    "position-mlp": _listing(
        "rankers.mlp:PositionMLP", "offline", "the top k for the first position"
    ),
    "ar-position-mlp": _listing(
        "rankers.mlp:ARPositionMLP", "offline", "the best item for each position in turn"
    ),
    "greedy-lstm": _listing(
        "rankers.lstm:GreedyLSTM", "offline", "the top k as first items of an LSTM"
    ),
    "ar-lstm": _listing("rankers.lstm:ARLSTM", "offline", "the best next item, given those above"),
    "list-cvae": _listing(
        "generative.list_cvae:ListCVAE", "offline", "generates slates for all-clicks"
    ),
    "planner": _listing(
        "planner.agent:Planner", "offline online assortment", "the best slate of a click model"
    ),
    "position-thompson": _listing(
        "bandits.position_thompson:PositionThompson",
        "online assortment",
        "Thompson sampling at each position",
    ),
    "ppo": _listing("rl.ppo:PPO", _ACTING, "a softmax over the catalogue for each position"),
    "wolpertinger": _listing(
        "rl.wolpertinger:Wolpertinger",
        _ACTING,
        "the items near TD3's vectors that its critic likes",
    ),
    "slateq": _listing(
        "rl.slateq:SlateQ",
        "session online assortment session-offline",
        "the best set for items' Q-values",
    ),
    "behaviour-cloning": _listing(
        "rl.behaviour_cloning:BehaviourCloning",
        "session-offline offline",
        "the logging policy's k most likely items",
    ),
    "latent-sac": _listing(
        "rl.latent_sac:LatentSAC",
        "session online assortment",
        "what SAC picks in a List-CVAE's latent space",
    ),
    "mnl-ucb": _listing(
        "bandits.mnl:MNLUCB", "assortment", "the best set for upper confidence bounds"
    ),
    "mnl-thompson": _listing(
        "bandits.mnl:MNLThompson", "assortment", "the best set for a posterior draw"
    ),
}


def current_target(target: str) -> str:
    """Files name a class as "module:Class". A reference agent is known by its class alone."""
    if not target.startswith("slate_agents."):
        return target
    ending = f":{target.partition(':')[2]}"
    return next((a.target for a in AGENTS.values() if a.target.endswith(ending)), target)


def agent_class(name: str) -> "type[Agent]":
    """The class of a reference agent, such as "list-cvae"."""
    with naming_the_extra():
        found: type[Agent] = pkgutil.resolve_name(AGENTS[one_of("agent", name, AGENTS)].target)
    return found
