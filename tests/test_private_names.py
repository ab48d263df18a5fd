"""The source uses no underscore name of another library, which any release may change."""

import ast
import importlib
import inspect
import re
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "slate_env", ROOT / "agents/slate_agents", ROOT / "benchmarks/slate_bench"]
TREES = {
    path: ast.parse(path.read_text("utf-8"))
    for folder in [*PACKAGES, ROOT / "examples"]
    for path in folder.rglob("*.py")
}
DOCUMENTED = {"_asdict", "_fields", "_replace", "_exit"}  # of named tuples, and os._exit


def is_private(name):
    return bool(re.fullmatch(r"_\w+", name)) and not re.fullmatch(r"__\w*__|_+", name)


def defined_names(tree):
    """Functions, classes, variables, and attributes that are set on `self`."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store())
            ):
                yield name


def foreign_names(tree, own_names):
    """Private names that are imported from a library, or used and never defined by us."""
    imported = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if not parts[0].startswith("slate_"):
                    imported.add(alias.asname or alias.name.partition(".")[0])
                    yield from filter(is_private, parts)
    for node in ast.walk(tree):
        match node:
            case (
                ast.Attribute(value=owner, attr=name)
                | ast.Call(
                    func=ast.Name(id="getattr" | "setattr" | "hasattr" | "delattr"),
                    args=[owner, ast.Constant(value=str(name)), *_],
                )
            ) if is_private(name) and name not in DOCUMENTED:
                if name not in own_names or ast.unparse(owner).partition(".")[0] in imported:
                    yield name


def inherited_names(cls):
    """What the class gets from other libraries' classes."""
    for base in cls.__mro__:
        if not base.__module__.startswith("slate_"):
            yield from vars(base)
            with suppress(OSError, TypeError):  # a compiled class has no source
                yield from defined_names(ast.parse(inspect.getsource(base)))


def test_no_private_name_of_another_library_is_used():
    own_names = {name for tree in TREES.values() for name in defined_names(tree)}
    found = {
        f"{path.relative_to(ROOT)}: {name}"
        for path, tree in TREES.items()
        for name in foreign_names(tree, own_names)
    }
    assert not found


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_no_subclass_reads_or_overrides_a_private_name_of_another_library(package):
    found = set()
    for path in filter(lambda path: path.is_relative_to(package), TREES):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for node in TREES[path].body:
            if isinstance(node, ast.ClassDef) and node.bases:
                cls = getattr(importlib.import_module(module.removesuffix(".__init__")), node.name)
                used = {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}
                shared = (used | set(defined_names(node))) & set(inherited_names(cls))
                found |= {f"{node.name}.{name}" for name in shared - DOCUMENTED if is_private(name)}
    assert not found


@pytest.mark.parametrize(
    "source",
    [
        "import torch; torch._step()",
        "import torch._dynamo",
        "from torch import _C",
        "trial._trial_id",
        "trial._trial_id = 0",
        "getattr(locations, '_path', None)",
    ],
)
def test_each_way_to_reach_a_private_name_is_seen(source):
    assert list(foreign_names(ast.parse(source), own_names={"_step"}))
