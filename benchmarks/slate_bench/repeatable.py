"""What makes the same work give the same numbers."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

from slate_agents.generators import seeded_globals


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """One thread and seeded global generators. All is put back afterwards."""
    with ExitStack() as undo, seeded_globals(seed):
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        with threadpool_limits(1):
            yield
