"""Tasks on worlds that were fitted to logs."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import slate_env
from slate_bench.errors import UsageError
from slate_bench.results.labels import with_notes
from slate_bench.tasks.task import Task
from slate_env.numerics.checks import real_number, whole_number
from slate_env.storage.files import PathLike

if TYPE_CHECKING:
    from slate_agents import Problem
    from slate_env import Logs, World
    from slate_env.logs.logs import Numbering
    from slate_env.numerics.arrays import Array

_BUDGET = 100_000
_GROWN_BUDGET = 1_000_000
_OWN_BUDGET = "real logs are their own budget: give logs or a budget, and not both"


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedTask(Task):
    """What `fitted_task` makes."""

    logs: PathLike | None = None  # a file to train on, in place of slates that the world labels
    features: PathLike | None = None  # a file of item embeddings that agents are given
    most_responses: int | None = None  # slates with more are taken out of the logs
    model_kind: str | None = None  # where an agent learns the same kind
    verdict: str | None = None  # what `fit` said of the world
    can_rank: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.on_track().method != "fit" and (self.logs or self.most_responses is not None):
            raise UsageError("an online task has no logs")

    def make_logs(self, world: "World", seed: int) -> "Logs":
        logs = logs_for(world, self.logs) if self.logs else super().make_logs(world, seed)
        if self.most_responses is not None:
            logs = logs[logs.clicks.sum(axis=1) <= self.most_responses]
            if not len(logs):
                raise UsageError(f"{self.name} has no slate with so few responses")
        return logs

    def make_problem(self, world: "World", budget: int) -> "Problem":
        problem = super().make_problem(world, budget)
        if not self.features:
            return problem
        return dataclasses.replace(problem, item_features=features_for(world, self.features))

    def details(self) -> dict[str, Any]:
        names = ("logs", "features", "most_responses", "model_kind", "verdict", "can_rank")
        own = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return super().details() | own

    def changed(self, **changes: Any) -> Self:
        if self.logs and "budget" in changes:
            raise UsageError(_OWN_BUDGET)
        return super().changed(**changes)

    def with_paths(self, replace: Callable[[Any], Any]) -> Self:
        task = super().with_paths(replace)
        paths = {name: getattr(self, name) for name in ("logs", "features")}
        return task.changed(**{name: replace(path) for name, path in paths.items() if path})


def fitted_task(
    model: PathLike,
    *,
    n_items: int | None = None,
    budget: int | None = None,
    logs: PathLike | None = None,
    features: PathLike | None = None,
    response_share: float | None = None,
    online: bool = False,
) -> Task:
    """A task on the world of a file that `fit` wrote.

    Args:
        model: That file.
        n_items: Grow the catalogue to this size.
        budget: The slates that the world labels: 100,000, or a million where it is grown.
        logs: Real logs for agents to train on, in place of those slates.
        features: A file that `embed` wrote. Agents get its vectors as the items' features.
        response_share: Train only on slates with at most this share of responses.
        online: Agents learn by acting, and the budget counts interactions: 100,000 by default.
    """
    from slate_env.core.world import MAX_ITEMS
    from slate_env.policies.collect import MAX_LOGGED_IDS
    from slate_env.response.model import ResponseModel

    fitted, most = ResponseModel.load(model), None
    arguments: dict[str, Any] = {"model": Path(model).absolute()}
    notes: dict[str, Any] = {}
    if n_items not in (None, fitted.n_items):
        if logs or features:
            raise UsageError(
                "a grown catalogue takes neither logs nor features, which lack its items"
            )
        n_items = whole_number("n_items", n_items, fitted.n_items, MAX_ITEMS)
        arguments["n_items"] = notes["n_items"] = n_items
    if logs and budget is not None:
        raise UsageError(_OWN_BUDGET)
    if logs:
        budget, notes["logs"] = len(logs_for(fitted, logs)), Path(logs).name
    elif budget is not None:
        notes["budget"] = whole_number("budget", budget, 1, MAX_LOGGED_IDS // fitted.slate_size)
    if features:
        features_for(fitted, features)
        notes["features"] = Path(features).name
    if response_share is not None:
        share = real_number("response_share", response_share, 0, 1)
        most, notes["h"] = math.floor(share * fitted.slate_size + 1e-9), f"{share:g}"
    return FittedTask(
        "SlateResponse-v0",
        budget or (_GROWN_BUDGET if "n_items" in arguments and not online else _BUDGET),
        arguments,
        "online" if online else "offline",
        name=with_notes(Path(model).name, notes, *["online"] * online),
        logs=Path(logs).absolute() if logs else None,
        features=Path(features).absolute() if features else None,
        most_responses=most,
        model_kind="context" if fitted.kind == "context" else None,
        verdict=fitted.verdict,
        can_rank=fitted.can_rank if fitted.verdict else None,
    )


def logs_for(model: Any, path: PathLike) -> "Logs":
    """The logs of a file, numbered as a model or its world numbers its items and users."""
    logs = slate_env.Logs.load(path)
    if logs.slate_size != model.slate_size or not len(logs):
        raise UsageError(f"{path} holds {logs}, and the model's slates have {model.slate_size}")
    try:
        return logs.align(model)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def features_for(model: "Numbering", path: PathLike) -> "Array":
    """The vectors of a file, a row for each item of a model, a world or logs."""
    from slate_env.embedding.vectors import ItemVectors
    from slate_env.numerics.ids import ids_or_numbers, places_among

    embedded, ids = ItemVectors.load(path), ids_or_numbers(model.item_ids, model.n_items)
    rows = places_among(ids, embedded.item_ids)
    if (lacking := ids[rows < 0]).size:
        raise UsageError(
            f"{path} has no vector for {len(lacking):,} of the items, such as "
            f"{lacking[0]!r}: embed the clicks that they came from"
        )
    vectors: Array = embedded.vectors[rows]
    return vectors
