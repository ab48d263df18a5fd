"""The fixed embeddings of the neural agents: a response model's, or the task's features."""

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
from slate_env.training import descent, generator, paper

_CHUNK = 10  # positions that one softmax covers, where a slate is too long for it


def borrow_model(agent: Agent, logs: Logs, steps: int) -> ResponseModel:
    """`response_model_of`, with its fitting time charged to the agent even if it was cached."""
    start = time.perf_counter()
    model = response_model_of(logs, steps, agent.device)
    agent.borrowed_seconds += model.seconds - (time.perf_counter() - start)
    return model


def response_model_of(logs: Logs, steps: int, device: str) -> ResponseModel:
    """The paper's response model of these logs, seeded and cached by their content."""
    content = hashlib.sha256(repr((logs.slates.shape, logs.n_items, logs.n_users)).encode())
    for column in (logs.slates, logs.clicks, logs.users):
        content.update(np.ascontiguousarray(column).data)
    seed = int.from_bytes(content.digest()[:7])
    code = [inspect.getsource(module) for module in (paper, descent, generator, forward)]
    machine = torch.__version__, torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
    model = cached(
        (content.hexdigest(), steps, device, code, machine),
        lambda: paper.fit_paper_model(_chunked(logs), steps=steps, seed=seed, device=device),
    )
    return dataclasses.replace(model, item_ids=logs.item_ids)


def from_features(features: Array, logs: Logs, rng: np.random.Generator) -> dict[str, Array]:
    """Unit embeddings: (n, d) "items", and (n_users, 16) "users" if there are several.

    Half of a user's is a random projection of the items' features, weighted by that user's click
    residuals. The other half is a random code that identifies the user.
    """
    items = directions(features.astype(np.float32))
    if logs.n_users == 1:
        return {"items": items}
    half = forward.USER_DIMENSIONS // 2
    residuals = logs.clicks - logs.clicks.mean(axis=0)
    preferences = np.transpose(
        [
            np.bincount(logs.users, (axis[logs.slates] * residuals).sum(axis=1), logs.n_users)
            for axis in rng.standard_normal((half, items.shape[1])) @ items.T
        ]
    )
    codes = rng.standard_normal((logs.n_users, half))
    users = directions(np.hstack([directions(preferences), directions(codes)]))
    return {"items": items, "users": users.astype(np.float32)}


def _chunked(logs: Logs) -> Logs:
    """Cut slates that are too long for the 2^k softmax into chunks that cover every position."""
    k = logs.slate_size
    if k <= _CHUNK:
        return logs
    chunks = np.minimum(np.arange(0, k, _CHUNK), k - _CHUNK)[:, None] + np.arange(_CHUNK)
    slates, clicks = (
        column[:, chunks].reshape(-1, _CHUNK) for column in (logs.slates, logs.clicks)
    )
    users = np.repeat(logs.users, len(chunks))
    return Logs(slates, clicks, users=users, n_items=logs.n_items, n_users=logs.n_users)
