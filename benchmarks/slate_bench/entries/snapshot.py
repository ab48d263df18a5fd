"""A snapshot of a user's code: one module, and the user's own modules that it imports.

Runs import the snapshot and not the files. So a result always belongs to the code that its
fingerprint names, even if a file is edited mid-run, and a cluster needs no shared disk.
"""

import ast
import functools
import hashlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

OUR_PACKAGES = ("slate_agents", "slate_bench", "slate_env")
_PRESENTATION = {
    "commands",
    "experiments",
    "reference",
    "reporting",
    "speed",
    "tuning",
}  # of slate_bench
_NEVER_THE_USERS = {*sys.stdlib_module_names, *OUR_PACKAGES}


@dataclass(frozen=True)
class Source:
    path: str
    text: str
    package_path: list[str] | None  # None for a plain module


@dataclass(frozen=True)
class Snapshot:
    modules: dict[str, Source]
    folders: tuple[str, ...] = ()  # where imports that the snapshot lacks are looked for, last

    def fingerprint(self) -> str:
        """A hash of the code alone, so the same files give the same one on every machine."""
        texts = sorted(source.text for source in self.modules.values())
        return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Serve these modules to `import`, and forget them afterwards.

        Those that only an addition to `sys.path` finds go too, or a run would inherit their state.
        """
        texts = "\n".join(source.text for source in self.modules.values())
        if re.search(r"^\s*(import|from) .*\btorch\b", texts, re.MULTILINE):
            with suppress(ImportError):
                importlib.import_module("torch")  # now, so that a run can seed it
        finder, search_path, known = _Finder(self.modules), list(sys.path), set(sys.modules)
        hidden = {name: sys.modules.pop(name) for name in self.modules if name in sys.modules}
        sys.meta_path.insert(0, finder)
        sys.path += self.folders
        try:
            yield
        finally:
            sys.meta_path.remove(finder)
            added, sys.path[:] = set(sys.path) - set(search_path), search_path
            for name in [*self.modules, *_found_in(added, sys.modules.keys() - known)]:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)


def _found_in(folders: Iterable[str], names: Iterable[str]) -> list[str]:
    """Of these loaded modules, those whose package lies in one of the folders."""
    tops = {Path(folder).resolve() for folder in folders}

    def is_there(name: str) -> bool:
        file = getattr(sys.modules[name], "__file__", None)
        if not (isinstance(file, str) and file.endswith(".py")):
            return False
        depth = name.count(".") + file.endswith("__init__.py")
        return not tops.isdisjoint(Path(file).resolve().parents[depth : depth + 1])

    return list(filter(is_there, names))


def snapshot_of(place: str, what: str) -> tuple[str, Snapshot]:
    """The name that FILE.py or a module is imported under, and its snapshot."""
    if not place.endswith(".py"):
        return place, snapshot_module(place)
    if not (path := Path(place).expanduser()).is_file():
        raise ValueError(f"the {what} file {place} does not exist")
    return snapshot_file(path)


def snapshot_file(path: Path) -> tuple[str, Snapshot]:
    """The name that a file is imported under, and its snapshot."""
    path = path.resolve()
    parts, root = [path.stem], path.parent
    while (root / "__init__.py").is_file():
        parts, root = [root.name, *parts], root.parent
    folders = tuple(dict.fromkeys(map(str, (root, path.parent, Path.cwd()))))
    parts = [part.replace(".", "_") for part in parts]
    if len(parts) == 1 and (installed := _installed(parts[0])) and installed.origin != str(path):
        parts = [f"{parts[0]}_"]  # such as random.py
    name = ".".join(parts)
    modules: dict[str, Source] = {}
    _gather(name, ModuleSpec(name, None, origin=str(path)), _locator(folders), modules)
    return name, Snapshot(modules, folders)


def snapshot_module(name: str, folders: tuple[str, ...] = ()) -> Snapshot:
    """A module in the working folder or an installed one, with what it uses of its package."""
    folders = folders or (str(Path.cwd()),)
    package = name.partition(".")[0]
    locate = _locator(folders, lambda other: other.partition(".")[0] == package)
    if (spec := locate(name)) is None:
        raise ValueError(f"no module named {name!r} is installed or in {folders[0]}")
    modules: dict[str, Source] = {}
    _gather(name, spec, locate, modules)
    return Snapshot(modules, folders)


@functools.cache
def library_fingerprint() -> str:
    """A hash of all of slate-env that a run's numbers could depend on. It is read once."""
    total = hashlib.sha256()
    for package in OUR_PACKAGES:
        root = Path(str(importlib.import_module(package).__file__)).parent
        for path in sorted([*root.rglob("*.py"), *root.rglob("*.safetensors")]):
            if package != "slate_bench" or path.relative_to(root).parts[0] not in _PRESENTATION:
                total.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return total.hexdigest()[:16]


_Locate = Callable[[str], ModuleSpec | None]


def _locator(folders: Sequence[str], wanted: Callable[[str], bool] = lambda _: False) -> _Locate:
    """Find a module, without running any, if it is in `folders` or is installed and `wanted`."""

    def locate(name: str) -> ModuleSpec | None:
        top, *rest = name.split(".")
        spec = None if top in _NEVER_THE_USERS else _spec_in(top, folders)
        if spec is None or (spec.origin is None and _installed(top)):  # a mere folder, like wandb/
            spec = importlib.util.find_spec(top) if wanted(name) else None
        for part in rest:
            inside = spec and spec.submodule_search_locations
            spec = _spec_in(part, inside) if inside else None
        return spec

    return locate


def _spec_in(name: str, folders: Sequence[str]) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, list(folders))
    if spec and spec.origin is None:  # a namespace package, whose own list would search sys.path
        paths = (Path(folder, name) for folder in folders)
        spec.submodule_search_locations = [str(path) for path in paths if path.is_dir()]
    return spec


def _installed(name: str) -> ModuleSpec | None:
    with suppress(ValueError):  # a module without a spec, such as __main__
        spec = importlib.util.find_spec(name)
        return spec if spec and spec.origin else None
    return None


def _gather(name: str, spec: ModuleSpec | None, locate: _Locate, found: dict[str, Source]) -> None:
    if spec is None or name in found or not (spec.origin or ".py").endswith(".py"):
        return
    try:
        text = importlib.util.decode_source(Path(spec.origin).read_bytes()) if spec.origin else ""
    except (SyntaxError, UnicodeError) as error:
        raise ValueError(f"{spec.origin} is not Python code in UTF-8: {error}") from None
    inside = spec.submodule_search_locations
    found[name] = Source(spec.origin or "", text, None if inside is None else list(inside))
    parent = name.rpartition(".")[0]
    for other in filter(None, [parent, *_imports(text, parent if inside is None else name)]):
        _gather(other, locate(other), locate, found)


def _imports(text: str, package: str) -> Iterator[str]:
    """Every name that the code might import as a module, from inside functions too."""
    with suppress(SyntaxError):  # importing it will report that, with its traceback
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    relative = "." * node.level + (node.module or "")
                    module = importlib.util.resolve_name(relative, package)
                    yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


class _Finder(MetaPathFinder):
    def __init__(self, modules: dict[str, Source]) -> None:
        self._modules = modules

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (source := self._modules.get(name)) is None:
            return None
        return importlib.util.spec_from_file_location(
            name,
            source.path,
            loader=_Loader(source),
            submodule_search_locations=source.package_path,
        )


class _Loader(SourceLoader):
    def __init__(self, source: Source) -> None:
        self._source = source

    def get_filename(self, name: str | None = None) -> str:
        return self._source.path

    def get_data(self, path: str) -> bytes:
        return self._source.text.encode() if path == self._source.path else Path(path).read_bytes()
