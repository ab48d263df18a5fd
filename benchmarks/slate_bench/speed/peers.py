"""Our rates beside the peers', measured in turns so that a noisy machine slows all alike."""

import importlib.util
import json
import statistics
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv

import slate_env
from slate_agents import Problem
from slate_agents.generative.list_cvae import ListCVAE
from slate_bench.execution.machine import describe_machine
from slate_bench.speed.cases import Case, batched, context_model, for_sb3, logging, single
from slate_bench.speed.process import in_new_process
from slate_bench.terminal import say, text_table
from slate_env.bridges import SB3VecEnv
from slate_env.training.descent import descend
from slate_env.training.generator import TensorGenerator
from slate_env.training.paper import fit_paper_model

_ROUNDS = 5
_SIZE: dict[str, Any] = {"n_items": 1000, "slate_size": 10}  # as SARDINE's
_PEER = "SARDINE SlateTopK-Bored-v0"


def measure(seconds: float, device: str = "cpu") -> dict[str, Any]:
    trainings = {f"list-cvae, {n:,} items": _training(n, device) for n in (1000, 10_000)}
    cases = _cases() | trainings
    for case in cases.values():
        case.work()  # compiles
    rounds = [{name: case.rate(seconds) for name, case in cases.items()} for _ in range(_ROUNDS)]
    rates = {name: statistics.median(rates[name] for rates in rounds) for name in cases}
    training = {name: rates.pop(name) for name in trainings}
    return {
        "rates": rates,
        "training": training,
        "times_sardine": {name: rates[name] / rates[_PEER] for name in rates if _PEER in rates},
        "starts": {
            "SlateSim-v0": _start("SlateSim-v0", n_items=1000),
            "SlateSimPersonal-v0, 2 million items": _start(
                "SlateSimPersonal-v0", n_items=2_000_000
            ),
        },
        "machine": describe_machine(device),
    }


def table(figures: dict[str, Any]) -> str:
    ratios = {name: f"{ratio:,.1f}" for name, ratio in figures["times_sardine"].items()}
    rates = [
        (name, f"{rate:,.0f}", ratios.get(name, "–")) for name, rate in figures["rates"].items()
    ]
    training = [(name, f"{rate:,.0f}") for name, rate in figures["training"].items()]
    starts = [
        (
            name,
            f"{s['seconds']:.2f}",
            f"{s['make_seconds']:.2f}",
            f"{s['megabytes']:.0f}",
            "yes" if s["torch"] else "no",
        )
        for name, s in figures["starts"].items()
    ]
    start_headings = (
        "in a new process",
        "import to first step, s",
        "of that, make",
        "peak MB",
        "PyTorch",
    )
    parts = (
        text_table(("k = 10, n = 1,000", "steps a second", "× SARDINE"), rates, right=(1, 2)),
        text_table(("training, k = 5, batch 128", "steps a second"), training, right=[1]),
        text_table(start_headings, starts, right=(1, 2, 3, 4)),
        ", ".join(f"{name} {value}" for name, value in figures["machine"].items()),
    )
    return "\n\n".join(parts)


def _cases() -> dict[str, Case]:
    cases = {"CartPole-v1": single(gym.make("CartPole-v1"))}
    if importlib.util.find_spec("sardine"):
        cases[_PEER] = single(gym.make("sardine:sardine/SlateTopK-Bored-v0"))
    else:
        say("SARDINE is not installed, so there are no ratios: pip install sardine-rec")
    for env_id in ("SlateSim-v0", "SlateSimPersonal-v0"):
        cases[f"{env_id}: reset + step"] = single(gym.make(env_id, **_SIZE))
        cases[f"{env_id}: step of 4,096"] = batched(gym.make_vec(env_id, 4096, **_SIZE))
        cases[f"{env_id}: collect_logs"] = logging(slate_env.make_world(env_id, **_SIZE), 1_000_000)
    cases["SlateAssortment-v0: reset + step"] = single(gym.make("SlateAssortment-v0", **_SIZE))
    cases["SlateAssortment-v0: step of 4,096"] = batched(
        gym.make_vec("SlateAssortment-v0", 4096, **_SIZE)
    )
    for n_items in (1000, 100_000):
        title = f"SlateSession-v0, n = {n_items:,}"
        size: dict[str, Any] = _SIZE | {"n_items": n_items}
        cases[f"{title}: step"] = single(gym.make("SlateSession-v0", **size))
        cases[f"{title}: step of 4,096"] = batched(gym.make_vec("SlateSession-v0", 4096, **size))
    cases["SB3VecEnv of 256"] = for_sb3(SB3VecEnv(gym.make_vec("SlateSim-v0", 256, **_SIZE)))
    cases["DummyVecEnv of 256"] = for_sb3(
        DummyVecEnv([lambda: gym.make("SlateSim-v0", **_SIZE)] * 256)
    )
    fitted: dict[str, dict[str, Any]] = {  # the weights do not affect the speed
        "paper model": {"model": fit_paper_model(_short_logs(1000), steps=10)},
        "default model, 2 million items": {"model": context_model(), "n_items": 2_000_000},
    }
    for name, arguments in fitted.items():
        title = f"SlateResponse-v0, k = 5, {name}"
        cases[f"{title}: reset + step"] = single(gym.make("SlateResponse-v0", **arguments))
        batch = gym.make_vec("SlateResponse-v0", 4096, **arguments)
        cases[f"{title}: step of 4,096"] = batched(batch)
    return cases


def _short_logs(n_items: int) -> slate_env.Logs:
    world = slate_env.make_world("SlateSim-v0", n_items=n_items, slate_size=5)
    return slate_env.collect_logs(world, 100_000)


def _training(n_items: int, device: str) -> Case:
    """Steps of List-CVAE with the paper's network, at batch 128."""
    logs = _short_logs(n_items)
    settings = {
        "batch_size": 128,
        "hidden": 128,
        "prior": "learned",
        "steps": 1,
        "embedding_steps": 1,
    }
    agent = ListCVAE(Problem.from_logs(logs), settings, device=device)
    agent.fit(logs)
    objective = agent.objective(logs, TensorGenerator(0, device))
    steps = descend(agent.network.parameters(), objective, 10**9, 0.001)
    # Reading the last loss waits for a GPU to finish.
    return Case(lambda: [next(steps) for _ in range(50)][-1][1]["loss"].item(), 50)


_START = """
import gymnasium as gym, slate_env
imported = time.perf_counter()
env = gym.make(sys.argv[1], **json.loads(sys.argv[2]))
figures["make_seconds"] = time.perf_counter() - imported
env.reset(seed=0)
env.step(env.action_space.sample())
figures["torch"] = "torch" in sys.modules
"""


def _start(env_id: str, **arguments: Any) -> dict[str, Any]:
    """A new process, from its import to its first step."""
    return in_new_process(_START, env_id, json.dumps(arguments))
