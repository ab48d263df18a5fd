"""The options that choose and change a task."""

import ast
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import arg

from slate_bench.commands.options import assignments
from slate_bench.entries.snapshot import OUR_PACKAGES
from slate_bench.errors import AgentError, UsageError
from slate_bench.tasks.finding import find_task, names_a_model
from slate_bench.tasks.fitted import fitted_task
from slate_bench.tasks.named import NamedTask
from slate_bench.tasks.suites import Variant
from slate_env.lazy import MissingExtraError

_FOR_MODELS = ("n_items", "logs", "features", "online")


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    world: Annotated[list[str], arg(metavar="NAME=VALUE")] = field(default_factory=list)
    """Change an argument of the task's world. That makes it another task."""
    budget: Annotated[int | None, arg(metavar="N")] = None
    """Change the task's logged slates or interactions. A world or a model has 100,000."""
    track: Annotated[str | None, arg(metavar="TRACK")] = None
    """Change the task's track, such as to online."""
    n_items: Annotated[int | None, arg(metavar="N")] = None
    """Grow a model's catalogue to this size, and its budget to a million."""
    logs: Annotated[Path | None, arg(metavar="FILE")] = None
    """Train on these real logs, in place of slates that a model labels."""
    features: Annotated[Path | None, arg(metavar="FILE")] = None
    """Give agents on a model the vectors that embed wrote, in place of their own."""
    online: bool = False
    """Agents learn by acting in a model's world, and the budget counts interactions."""

    def task_for(
        self,
        name: str,
        variant: Variant | None = None,
        *,
        swept: Mapping[str, Any] | None = None,
        method: str = "fit",
    ) -> NamedTask:
        """`swept` are further changes, and `method` is what the agents have."""
        changes = {key: getattr(self, key) for key in ("budget", "track")}
        changes = {key: value for key, value in changes.items() if value is not None}
        given = {
            key: value for key in _FOR_MODELS if (value := getattr(self, key)) not in (None, False)
        }
        spec: Any = name
        if names_a_model(name):
            given = {
                key: value for key, value in vars(variant or Variant()).items() if value
            } | given
            spec = fitted_task(name, budget=changes.pop("budget", None), **given)
        elif given:
            option = next(iter(given)).replace("_", "-")
            advice = {"online": ": say --track online", "n-items": ": say --world n_items=N"}
            raise UsageError(f"--{option} is for a model's file{advice.get(option, '')}")
        arguments = {k: read_value(v) for k, v in assignments("--world", self.world).items()}
        if arguments := arguments | (swept or {}).get("arguments", {}):
            changes["arguments"] = arguments
        try:
            return find_task(spec, {**(swept or {}), **changes}, method)
        except (UsageError, MissingExtraError):
            raise
        except Exception as error:
            if isinstance(error, ValueError | OSError) and raised_by_us(error):
                raise
            raise AgentError.caused_by(error) from None


def raised_by_us(error: BaseException) -> bool:
    """Such an error names the mistake, and needs no traceback."""
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    return str(frame.f_globals.get("__name__")).partition(".")[0] in OUR_PACKAGES


def read_value(text: str) -> Any:
    """A number, a list, True, False or None as Python spells them, or else the text itself."""
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    with suppress(ValueError):
        return float(text)  # such as inf
    return text
