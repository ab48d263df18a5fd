"""The benchmark: tasks, runs and the leaderboard. `slate-bench` is its command line."""

from typing import TYPE_CHECKING

from slate_env.lazy import lazy_exports

if TYPE_CHECKING:
    from slate_bench.fitted import fitted_task
    from slate_bench.instances import make_task
    from slate_bench.notebook import compare, evaluate

__all__ = ["compare", "evaluate", "fitted_task", "make_task"]
__getattr__ = lazy_exports(
    __name__,
    {
        "compare": "notebook",
        "evaluate": "notebook",
        "fitted_task": "fitted",
        "make_task": "instances",
    },
)
