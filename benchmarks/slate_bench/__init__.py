"""The benchmark: tasks, runs and the leaderboard. `slate-bench` is its command line."""

from typing import TYPE_CHECKING

from slate_env.lazy import lazy_exports

if TYPE_CHECKING:
    from slate_bench.notebook import compare, evaluate
    from slate_bench.tasks import make_task

__all__ = ["compare", "evaluate", "make_task"]
__getattr__ = lazy_exports(
    __name__, {"compare": "notebook", "evaluate": "notebook", "make_task": "tasks"}
)
