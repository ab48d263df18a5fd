import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imported(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]
            elif isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("slate_env", {"slate_env"}),
        ("agents", {"slate_env", "slate_agents"}),
        ("benchmarks", {"slate_env", "slate_agents", "slate_bench"}),
    ],
)
def test_imports_run_one_way(folder, allowed):
    assert {name for name in imported(folder) if name.startswith("slate_")} == allowed


def run_time_imports(node):
    """Those inside functions too, but not those that only a type checker follows."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom) and child.module.startswith("slate_"):
            yield from (child.module, *(f"{child.module}.{alias.name}" for alias in child.names))
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from run_time_imports(child)


@pytest.mark.parametrize("package", ["slate_env", "agents/slate_agents", "benchmarks/slate_bench"])
def test_no_modules_import_each_other_and_folders_keep_their_documented_order(package):
    home = ROOT / package
    paths = {
        ".".join(path.relative_to(home.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in home.rglob("*.py")
    }
    graph = {
        name: set(run_time_imports(ast.parse(path.read_text("utf-8")))) & paths.keys() - {name}
        for name, path in paths.items()
    }
    # A package is imported before its modules in any case.
    TopologicalSorter(
        {
            name: {o for o in others if not name.startswith(f"{o}.")}
            for name, others in graph.items()
        }
    ).prepare()

    row = re.search(rf"^\| `{home.name}` \|(.*)", (ROOT / "CONTRIBUTING.md").read_text(), re.M)[1]
    order = re.findall(r"`(\w+)`", row)
    assert set(order) == {path.parent.name for path in home.glob("*/__init__.py")}
    for name, others in graph.items():
        own, *used = ([*module.split("."), ""][1] for module in (name, *others))
        if own in order:
            assert not set(used) & set(order[order.index(own) + 1 :]), name
