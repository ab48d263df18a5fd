"""The response model whose embeddings the paper's agents read, fitted once per set of logs."""

import dataclasses
import hashlib
import inspect

import numpy as np
import torch

from slate_env.fitting import descent, paper
from slate_env.logs import Logs
from slate_env.response import paper as forward
from slate_env.response.model import ResponseModel, cached

_PIECE = 10  # positions that one softmax covers, where a slate is too long for it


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
