"""One seed of a task: its world, its logs, and what an agent is told."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slate_agents import Problem
from slate_bench.errors import UsageError
from slate_bench.tasks.fitted import content_hash, find_task
from slate_bench.tasks.logging_policies import skewed_logs
from slate_bench.tasks.task import NamedTask
from slate_env import Logs, OneStepWorld, collect_logs, make_world
from slate_env.embedding.vectors import ItemVectors
from slate_env.numerics.arrays import Array
from slate_env.numerics.checks import whole_number
from slate_env.numerics.ids import ids_or_numbers, places_among
from slate_env.response.model import ResponseModel
from slate_env.storage.files import PathLike
from slate_env.worlds.response import ResponseWorld
from slate_env.worlds.session import SessionWorld


@dataclass(frozen=True)
class TaskInstance:
    """An agent gets `problem`, and `logs`, which online are empty. The scorer gets `world`."""

    world: OneStepWorld | SessionWorld
    logs: Logs
    problem: Problem


def make_task(task: PathLike | NamedTask, seed: int = 0) -> TaskInstance:
    """The very world and logs that a run of this task and seed uses."""
    named = find_task(task)
    definition, files, world = named.definition, named.files, world_of(named, seed)
    if definition.track != "offline":
        nothing = np.empty((0, world.slate_size), np.int64)
        logs = Logs(nothing, nothing, n_items=world.n_items, n_users=world.n_users)
    elif definition.logs and isinstance(world, ResponseWorld):
        logs = logs_for(world.model, files[definition.logs])
    elif definition.ranked_share and isinstance(world, OneStepWorld):
        logs = skewed_logs(world, definition.budget, seed, definition.ranked_share)
    else:
        logs = collect_logs(world, definition.budget, seed)
    if definition.most_responses is not None:
        logs = logs[logs.clicks.sum(axis=1) <= definition.most_responses]
        if not len(logs):
            raise UsageError(f"{named.name} has no slate with so few responses")
    problem = Problem.from_world(world, len(logs) or definition.budget)
    if definition.features and isinstance(world, ResponseWorld):
        features = features_for(world.model, files[definition.features])
        problem = dataclasses.replace(problem, item_features=features)
    return TaskInstance(world, logs, problem)


def world_of(task: NamedTask, seed: int) -> OneStepWorld | SessionWorld:
    definition, files, seed = task.definition, task.files, whole_number("seed", seed, 0)
    for expected, path in files.items():
        if not Path(path).is_file() or content_hash(path) != expected:
            raise UsageError(f"{path} has changed since the command began")
    arguments = {name: files.get(value, value) for name, value in definition.arguments.items()}
    world = make_world(definition.env_id, world_seed=seed, **arguments)
    if not isinstance(world, SessionWorld if definition.track == "session" else OneStepWorld):
        raise ValueError(f"the {definition.track} track cannot judge {definition.env_id}")
    return world


def logs_for(model: ResponseModel, path: PathLike) -> Logs:
    """The logs of a file, numbered as the model numbers its items and users."""
    logs = Logs.load(path)
    if logs.slate_size != model.slate_size or not len(logs):
        raise UsageError(f"{path} holds {logs}, and the model's slates have {model.slate_size}")
    numbered = {}
    for what, ids, ours, theirs in (
        (
            "item",
            logs.slates,
            ids_or_numbers(model.item_ids, model.n_items),
            ids_or_numbers(logs.item_ids, logs.n_items),
        ),
        (
            "user",
            logs.users,
            ids_or_numbers(model.user_ids, model.n_users),
            ids_or_numbers(logs.user_ids, logs.n_users),
        ),
    ):
        numbered[what] = places_among(theirs, ours)[ids]
        if (unknown := ids[numbered[what] < 0]).size:
            raise UsageError(f"{path} has the {what} {theirs[unknown[0]]!r}, which the model lacks")
    return Logs(
        numbered["item"],
        logs.clicks,
        logs.rewards,
        numbered["user"],
        propensities=logs.propensities,
        visits=logs.visits,
        item_ids=model.item_ids,
        user_ids=model.user_ids,
        n_items=model.n_items,
        n_users=model.n_users,
    )


def features_for(model: ResponseModel | Logs, path: PathLike) -> Array:
    """The vectors of a file, a row for each item of a model or of logs."""
    embedded, ids = ItemVectors.load(path), ids_or_numbers(model.item_ids, model.n_items)
    rows = places_among(ids, embedded.item_ids)
    if (lacking := ids[rows < 0]).size:
        raise UsageError(
            f"{path} has no vector for {len(lacking):,} of the items, such as "
            f"{lacking[0]!r}: embed the clicks that they came from"
        )
    vectors: Array = embedded.vectors[rows]
    return vectors
