"""The global generators of Python, NumPy and PyTorch, which outside agents often draw from."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


def fresh_seed(rng: np.random.Generator, bits: int = 32) -> int:
    return int(rng.integers(2**bits))


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed them for a block, and then put them back as they were."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
            undo.enter_context(torch.random.fork_rng(gpus))
            torch.manual_seed(seed)
        yield
