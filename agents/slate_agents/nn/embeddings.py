"""The embeddings that the paper's agents read: a response model's, or the task's features."""

import dataclasses
import hashlib
import inspect
import time

import numpy as np
import torch

from slate_agents.agent import Agent
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array
from slate_env.response import paper as forward
from slate_env.response.cache import cached
from slate_env.response.model import ResponseModel
from slate_env.search.retrieval import directions
from slate_env.training import descent, paper

_PIECE = 10  # positions that one softmax covers, where a slate is too long for it


def borrow_model(agent: Agent, logs: Logs, steps: int) -> ResponseModel:
    """`response_model_of`, whose cost counts as the agent's training even if it was cached."""
    start = time.perf_counter()
    model = response_model_of(logs, steps, agent.device)
    agent.borrowed_seconds += model.seconds - (time.perf_counter() - start)
    return model


def response_model_of(logs: Logs, steps: int, device: str) -> ResponseModel:
    """It depends on the logs' content alone, so every agent gets the same one, cached or not."""
    content = hashlib.sha256(repr((logs.slates.shape, logs.n_items, logs.n_users)).encode())
    for column in (logs.slates, logs.clicks, logs.users):
        content.update(np.ascontiguousarray(column).data)
    seed = int.from_bytes(content.digest()[:7])
    code = [inspect.getsource(module) for module in (paper, descent, forward)]
    machine = torch.__version__, torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
    model = cached(
        (content.hexdigest(), steps, device, code, machine),
        lambda: paper.fit_paper_model(_short_enough(logs), steps=steps, seed=seed, device=device),
    )
    return dataclasses.replace(model, item_ids=logs.item_ids)


def from_features(features: Array, logs: Logs, rng: np.random.Generator) -> dict[str, Array]:
    """Unit vectors. Half of a user's is where their clicks lean, and half is a random tag."""
    items = directions(features.astype(np.float32))
    if logs.n_users == 1:
        return {"items": items}
    half = forward.USER_DIMENSIONS // 2
    surprises = logs.clicks - logs.clicks.mean(axis=0)
    leanings = np.transpose(
        [
            np.bincount(logs.users, (axis[logs.slates] * surprises).sum(axis=1), logs.n_users)
            for axis in rng.standard_normal((half, items.shape[1])) @ items.T
        ]
    )
    tags = rng.standard_normal((logs.n_users, half))
    users = directions(np.hstack([directions(leanings), directions(tags)]))
    return {"items": items, "users": users.astype(np.float32)}


def _short_enough(logs: Logs) -> Logs:
    """Cut slates that the 2^k softmax cannot hold into pieces that cover every position."""
    k = logs.slate_size
    if k <= _PIECE:
        return logs
    pieces = np.minimum(np.arange(0, k, _PIECE), k - _PIECE)[:, None] + np.arange(_PIECE)
    slates, clicks = (
        column[:, pieces].reshape(-1, _PIECE) for column in (logs.slates, logs.clicks)
    )
    users = np.repeat(logs.users, len(pieces))
    return Logs(slates, clicks, users=users, n_items=logs.n_items, n_users=logs.n_users)
