"""Imports that wait until they are needed."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_EXTRAS = {
    "bench": "dateutil duckdb filelock jinja2 matplotlib msgspec optuna rich scipy "
    "sklearn stable_baselines3 tensorboard threadpoolctl torch tyro",
    "cluster": "distributed",
}
_EXTRA_OF = {library: extra for extra, names in _EXTRAS.items() for library in names.split()}


class MissingExtraError(ImportError):
    """A part of slate-env was used without the extra that brings its libraries."""


@contextmanager
def naming_the_extra() -> Iterator[None]:
    """Turn a failed import of an optional library into one line with the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in _EXTRA_OF:
            raise
        extra = _EXTRA_OF[library]
        raise MissingExtraError(
            f'{library} is not installed: run pip install ".[{extra}]" in a clone of slate-env, '
            f'or pip install "slate-env[{extra}] @ git+URL" with its address'
        ) from None


def lazy_exports(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__` that fetches each name from the submodule that `homes` gives."""

    def fetch(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with naming_the_extra():
            return pkgutil.resolve_name(f"{package}.{homes[name]}:{name}")

    return fetch
