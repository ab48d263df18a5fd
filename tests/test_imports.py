import ast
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
