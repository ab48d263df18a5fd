"""The benchmark: tasks, runs and the leaderboard. `slate-bench` is its command line."""

from typing import TYPE_CHECKING

from slate_env.lazy import lazy_exports

if TYPE_CHECKING:
    from slate_bench.api import compare, evaluate, make_task, sweep
    from slate_bench.tasks.fitted import fitted_task
    from slate_bench.tasks.task import Task

__all__ = ["Task", "compare", "evaluate", "fitted_task", "make_task", "sweep"]
__getattr__ = lazy_exports(
    __name__,
    {
        "Task": "tasks.task",
        "compare": "api",
        "evaluate": "api",
        "fitted_task": "tasks.fitted",
        "make_task": "api",
        "sweep": "api",
    },
)
