import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from slate_bench.__main__ import _parse

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests/files/docs-0.1.0"  # the code that the docs of that version show
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"(?<!<!-- not run -->\n)```python\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_python_examples_run(page, tmp_path):
    program = "\n".join(examples(page))
    subprocess.run([sys.executable, "-W", "error", "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", sorted(RELEASED.glob("*.txt")), ids=lambda page: page.stem)
def test_the_examples_of_the_released_docs_still_run(page, tmp_path):
    program = page.read_text("utf-8")
    if not any("\n".join(examples(today)).startswith(program) for today in PAGES):  # run above
        subprocess.run([sys.executable, "-W", "error", "-c", program], cwd=tmp_path, check=True)


def test_the_names_and_commands_of_the_released_docs_still_exist(monkeypatch):
    for name in (RELEASED / "names").read_text().split():
        found, home = pkgutil.resolve_name(name), name.rpartition(".")[0]
        if home.count(".") and home != "slate_env.bridges":  # a module's own, and not an export
            assert getattr(found, "__module__", home) == home
    for words in (RELEASED / "commands").read_text().splitlines():
        monkeypatch.setattr(sys, "argv", ["slate-bench", *shlex.split(words)])
        assert callable(_parse())


def test_the_example_agent_is_the_documented_one():
    shipped = (ROOT / "examples/most_clicked.py").read_text()
    assert shipped.endswith(examples(ROOT / "docs/adding-an-agent.md")[0])
    assert shipped.endswith(examples(ROOT / "README.md")[1].partition("\n\n\n")[2])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
