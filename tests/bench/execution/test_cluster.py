import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import slate_bench

DASK = str(Path(sys.executable).with_name("dask"))
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# On the worker whose folder holds "doomed", it says so and never ends.
AGENT = """
def fit(self, logs):
    import helper
    if os.path.exists("doomed"):
        open("caught", "w").close()
        time.sleep(600)
    self.slate = helper.best(logs)
    self.progress(1, 1, loss=0.5)

def act(self, observations):
    return (self.slate + (self.rng.random((len(observations), 10)) < 0.1)) % 100
"""


@pytest.fixture
def cluster(tmp_path_factory, desk):
    """A scheduler and two workers, each in a folder of its own."""
    with ExitStack() as stack:

        def start(*words):
            folder = tmp_path_factory.mktemp("dask")
            log = stack.enter_context((folder / "log").open("w"))
            process = stack.enter_context(
                subprocess.Popen([DASK, *words, *LOCAL], cwd=folder, stderr=log)
            )
            stack.callback(process.kill)
            return process, folder

        scheduler, home = start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        contact = home / "scheduler.json"
        desk.wait_until(lambda: contact.exists() and contact.read_text().strip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
            for _ in range(2)
        ]
        desk.wait_until(lambda: all("Registered to" in (f / "log").read_text() for _, f in workers))
        yield address, workers, scheduler


def test_a_cluster_that_loses_a_worker_gives_the_local_scores(desk, cluster):
    address, ((victim, victims_folder), (_, survivors_folder)), _ = cluster
    (victims_folder / "doomed").touch()
    desk.write("code/helper.py", "def best(logs): return logs.slates[logs.rewards.argmax()]")
    options = f"--agent {desk.agent(AGENT, file='code/mine.py')} --agent position-table --seeds 4"
    desk.run(f"{options} --out local")

    with desk.start(f"run --task sim-100-scarce {options} --scheduler {address}") as command:
        desk.wait_until((victims_folder / "caught").exists)
        (desk.folder / "code").rename(desk.folder / "gone")  # no shared disk
        victim.kill()
        _, err = command.communicate(timeout=200)
    assert command.returncode == 0, err
    remote, local = desk.report(), desk.report("local")
    assert len(remote["Mine"]["scores"]) == 4
    assert [row["scores"] for row in remote.values()] == [row["scores"] for row in local.values()]
    assert len(list(desk.folder.glob("results/tensorboard/*/Mine*/*/events*"))) == 4

    shutil.copy(
        Path(__file__).parents[2] / "files/model-1.safetensors", desk.folder / "m.safetensors"
    )
    words = "run --task m.safetensors --agent position-table --budget 999 --seeds 1"
    desk.here(f"{words} --scheduler {address} --out fitted")
    here = slate_bench.fitted_task(desk.folder / "m.safetensors", budget=999)
    expected = slate_bench.evaluate("position-table", here, 1).mean
    assert desk.report("fitted")["position-table"]["mean"] == expected
    assert not list(survivors_folder.rglob("Client-*.safetensors"))


def test_a_users_world_and_its_file_travel_to_the_workers(desk, cluster):
    world = """
    import numpy as np, slate_env
    class Table(slate_env.OneStepWorld):
        def __init__(self, table):
            super().__init__(10, 10)
            self.rates = np.load(table)
        def _click_probs(self, slates, users):
            return self.rates[slates]
    """
    desk.write("world.py", world)
    np.save(desk.folder / "rates.npy", np.full(10, 0.25))
    words = f"--world table=rates.npy --budget 9 --agent random --seeds 2 --scheduler {cluster[0]}"
    desk(f"run --task world.py:Table {words}")
    assert desk.report()["random"]["scores"] == {"0": 2.5, "1": 2.5}


def test_a_lost_scheduler_ends_in_one_line(desk, cluster):
    address, workers, scheduler = cluster
    for _, folder in workers:
        (folder / "doomed").touch()
    desk.write("helper.py", "")
    with desk.start(f"run --agent {desk.agent(AGENT)} --scheduler {address}") as command:
        desk.wait_until(lambda: any((folder / "caught").exists() for _, folder in workers))
        scheduler.kill()
        _, err = command.communicate(timeout=200)
    assert (command.returncode, err) == (
        2,
        "slate-bench: the cluster was lost: run the same command to go on\n",
    )
