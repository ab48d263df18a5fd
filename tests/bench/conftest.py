import io
import json
import subprocess
import sys
import textwrap
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

from slate_bench.__main__ import main
from slate_bench.results.record import Result, Run, Scores
from slate_bench.tasks.finding import reference_definitions

COMMAND = str(Path(sys.executable).with_name("slate-bench"))
AGENT = """
import dataclasses, os, pathlib, time
import numpy as np
from slate_agents import Agent, tunable

class {name}(Agent):
    def fit(self, logs):
        pass

    def act(self, observations):
        return np.tile(np.arange(self.problem.slate_size), (len(observations), 1))

{body}
"""


class Desk:
    """A user's folder, and the real command line run in it."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def agent(self, body="", name="Mine", file="mine.py"):
        """An agent that shows the first items, but for the methods in `body`."""
        self.write(
            file, AGENT.format(name=name, body=textwrap.indent(textwrap.dedent(body), "    "))
        )
        return f"{file}:{name}"

    def start(self, words, **options):
        arguments = words.split() if isinstance(words, str) else words
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([COMMAND, *arguments], cwd=self.folder, **pipes, **options)

    def __call__(self, words, status=0, **options):
        with self.start(words, **options) as process:
            out, err = process.communicate(timeout=240)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(words, status, out, err)

    def here(self, words, status=0):
        """The same in this process, which saves the imports."""
        with (
            chdir(self.folder),
            mock.patch.object(sys, "argv", [COMMAND, *words.split()]),
            redirect_stdout(out := io.StringIO()),
            redirect_stderr(err := io.StringIO()),
        ):
            assert main() == status, err.getvalue()
        return subprocess.CompletedProcess(words, status, out.getvalue(), err.getvalue())

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def run(self, options, status=0):
        return self(f"run --task sim-100-scarce {options}", status)

    def report(self, options="results"):
        return {
            row["agent"]: row
            for row in json.loads(self.here(f"report {options} --format json").stdout)
        }

    def stored(self, folder="results"):
        return sorted((self.folder / folder).rglob("seed-*.json"))

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def made_up():
    """Results with given scores by seed. None is a failure."""

    def results(agent, scores, task="sim-100", time=0.0, curve=None, **changes):
        fields = {
            "definition": reference_definitions()[task],
            "target": "mine:Mine",
            "code": "0",
            "settings": {},
        }
        return [
            Result(
                Run(task=task, agent=agent, device="cpu", seed=seed, **fields | changes),
                score and Scores(score, 10.0, True, 2.0, 1, 1.5, 1e-6, curve or {}, bounds=(0, 10)),
                None if score else "it broke",
                time=time,
            )
            for seed, score in (scores.items() if isinstance(scores, dict) else enumerate(scores))
        ]

    return results
