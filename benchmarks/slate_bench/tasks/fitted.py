"""Tasks on worlds that were fitted to logs, and the finding of any task by name."""

import hashlib
import math
from pathlib import Path

from slate_bench.errors import UsageError
from slate_bench.tasks.task import TASKS, NamedTask, Task
from slate_env.numerics.checks import real_number, whole_number
from slate_env.storage.files import PathLike

_BUDGET = 100_000
_GROWN_BUDGET = 1_000_000


def names_a_model(task: PathLike) -> bool:
    return task not in TASKS and (Path(task).suffix == ".safetensors" or Path(task).is_file())


def find_task(task: PathLike | NamedTask) -> NamedTask:
    """By its name, or by the path of a model."""
    if isinstance(task, NamedTask):
        return task
    if names_a_model(task):
        return fitted_task(task)
    if task not in TASKS:
        names = ", ".join(map(repr, TASKS))
        raise UsageError(f"task must be one of {names}, or a model's file, got {task!r}")
    return NamedTask(str(task), TASKS[str(task)])


def fitted_task(
    model: PathLike,
    *,
    n_items: int | None = None,
    budget: int | None = None,
    logs: PathLike | None = None,
    features: PathLike | None = None,
    response_share: float | None = None,
    online: bool = False,
) -> NamedTask:
    """A task for `evaluate` and `make_task`, on the world of a file that `fit` wrote.

    Args:
        model: That file.
        n_items: Grow the catalogue to this size.
        budget: The slates that the world labels: 100,000, or a million where it is grown.
        logs: Real logs for agents to train on, in place of those slates.
        features: A file that `embed` wrote. Agents get its vectors as the items' features.
        response_share: Train only on slates with at most this share of responses.
        online: Agents learn by acting, and the budget counts interactions: 100,000 by default.
    """
    from slate_bench.tasks.instances import features_for, logs_for
    from slate_env.core.world import MAX_ITEMS
    from slate_env.policies.collect import MAX_LOGGED_IDS
    from slate_env.response.model import ResponseModel

    fitted, files, notes = ResponseModel.load(model), {}, []

    def hashed(path: PathLike) -> str:
        files[found := content_hash(path)] = str(Path(path).absolute())
        return found

    arguments: dict[str, object] = {"model": hashed(model)}
    if n_items not in (None, fitted.n_items):
        if logs or features:
            raise UsageError(
                "a grown catalogue takes neither logs nor features, which lack its items"
            )
        arguments["n_items"] = whole_number("n_items", n_items, fitted.n_items, MAX_ITEMS)
        notes.append(f"n_items={n_items}")
    if logs and budget is not None:
        raise UsageError("real logs are their own budget: give logs or a budget, and not both")
    if logs:
        budget = len(logs_for(fitted, logs))
        notes.append(f"logs={Path(logs).name}")
    elif budget is not None:
        notes.append(
            f"budget={whole_number('budget', budget, 1, MAX_LOGGED_IDS // fitted.slate_size)}"
        )
    if features:
        features_for(fitted, features)
        notes.append(f"features={Path(features).name}")
    most = None
    if response_share is not None:
        share = real_number("response_share", response_share, 0, 1)
        most = math.floor(share * fitted.slate_size + 1e-9)
        notes.append(f"h={share:g}")
    if online:
        if logs or most is not None:
            raise UsageError("an online task has no logs")
        notes.append("online")
    task = Task(
        "SlateResponse-v0",
        int(budget or (_GROWN_BUDGET if "n_items" in arguments and not online else _BUDGET)),
        arguments,
        "online" if online else "offline",
        logs=hashed(logs) if logs else None,
        features=hashed(features) if features else None,
        most_responses=most,
        context_model=fitted.kind == "context",
    )
    return NamedTask(Path(model).name + (f"[{', '.join(notes)}]" if notes else ""), task, files)


def content_hash(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
