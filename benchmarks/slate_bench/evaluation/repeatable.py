"""What makes the same work give the same numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from slate_agents.seeding import seeded_globals
from slate_env.numerics.threads import one_torch_thread


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """One thread and seeded global generators. All is put back afterwards."""
    with seeded_globals(seed), one_torch_thread(), threadpool_limits(1):
        yield
