"""The benchmark: tasks, runs and the leaderboard. `slate-bench` is its command line."""

from typing import TYPE_CHECKING

from slate_env.lazy import lazy_exports

if TYPE_CHECKING:
    from slate_bench.api import compare, evaluate
    from slate_bench.tasks.fitted import fitted_task
    from slate_bench.tasks.instances import make_task

__all__ = ["compare", "evaluate", "fitted_task", "make_task"]
__getattr__ = lazy_exports(
    __name__,
    {
        "compare": "api",
        "evaluate": "api",
        "fitted_task": "tasks.fitted",
        "make_task": "tasks.instances",
    },
)
