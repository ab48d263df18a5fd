"""No finished run is lost or done twice, whatever happens to the command or to an agent."""

import resource
import shutil
import signal
from contextlib import closing

import psutil
import pytest

from slate_bench.entries.entry import find_entry
from slate_bench.errors import AgentError
from slate_bench.execution import workers
from slate_bench.results.store import read_folder
from slate_env import make_world

# It signs in at each run, and from its fourth on it waits for as long as the file "hold" exists.
GATED = """
def fit(self, logs):
    with open("calls", "a") as calls:
        print(os.getpid(), file=calls)
    for ticket in range(100):
        try:
            os.mkdir(f"ticket {ticket}")
            break
        except FileExistsError:
            pass
    while os.path.exists("hold") and ticket >= 3:
        time.sleep(0.02)
    self.slate = logs.slates[logs.rewards.argmax()]

def act(self, observations):
    return np.tile(self.slate, (len(observations), 1))
"""


def calls(desk):
    path = desk.folder / "calls"
    return [int(line) for line in path.read_text().split()] if path.exists() else []


def without_times(rows):
    return {
        agent: {k: v for k, v in row.items() if "seconds" not in k} for agent, row in rows.items()
    }


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("blow", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_suite_stopped_halfway_ends_as_one_left_alone(desk, blow, status):
    options = f"--agent {desk.agent(GATED)} --seeds 6 --jobs 2"
    desk.write("hold", "")
    # A shell's background job inherits SIGINT as ignored.
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with desk.start(f"run --task sim-100-scarce {options}", preexec_fn=heed) as command:
        desk.wait_until(lambda: len(calls(desk)) == 5 and len(desk.stored()) >= 2)
        command.send_signal(blow)
        _, err = command.communicate(timeout=60)
    assert command.returncode == status and "Traceback" not in err
    desk.wait_until(lambda: all(map(is_gone, calls(desk))))

    kept = {path: path.stat().st_mtime_ns for path in desk.stored()}
    assert all(result.scores for result in read_folder(desk.folder))
    (desk.folder / "hold").unlink()
    desk.run(options)
    assert len(calls(desk)) == 5 + 6 - len(kept) + 1  # one is run again, to check the others
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    desk.run(f"{options} --out alone")
    assert without_times(desk.report()) == without_times(desk.report("alone"))


def test_a_changed_file_is_rerun_and_undoing_the_change_brings_its_results_back(desk):
    means = []
    for body in (GATED, GATED.replace("argmax", "argmin"), GATED):
        desk.run(f"--agent {desk.agent(body)} --seeds 2")
        means.append(desk.report()["Mine"]["mean"])
    assert means[0] == means[2] != means[1]
    assert len(calls(desk)) == 4 + 1


@pytest.mark.parametrize("file", ["lib/far.py", "first.txt"])
def test_a_change_to_any_file_that_the_agent_reads_is_rerun_and_not_mixed(desk, file):
    body = """
    def act(self, observations):
        import sys; sys.path.insert(0, "lib")
        import far
        far.calls += 1  # ten in each run, unless a run inherits another's module
        first = far.FIRST + int(pathlib.Path("first.txt").read_text()) + far.calls // 11
        return np.tile(first + np.arange(10), (len(observations), 1))
    """
    texts = {"lib/far.py": "calls, FIRST = 0, 0", "first.txt": "0"}
    for name, text in texts.items():
        desk.write(name, text)
    options = f"--agent {desk.agent(body, file='code/mine.py')} --jobs 1"
    desk.run(f"{options} --seeds 3")
    assert "already in" in desk.run(f"{options} --seeds 1").stderr
    desk.write(file, texts[file] + "+5" * file.endswith(".py") + "5" * file.endswith(".txt"))
    desk.run(f"{options} --seeds 2")
    worlds = [make_world("SlateSim-v0", world_seed=seed) for seed in (0, 1)]
    expected = [world.expected_reward([range(5, 15)])[0] for world in worlds]
    assert list(desk.report()["Mine"]["scores"].values()) == pytest.approx(expected)


def test_redo_does_finished_runs_again(desk):
    for flag in ("", "--redo"):
        desk.run(f"--agent {desk.agent(GATED)} --seeds 1 {flag}")
    assert (len(calls(desk)), len(desk.stored())) == (3, 1)


def test_a_hang_while_importing_is_timed_out_too(desk, monkeypatch):
    monkeypatch.setattr(workers, "_IMPORT_SECONDS", 0)
    entry = find_entry(f"{desk.folder}/{desk.agent('time.sleep(600)')}")
    with closing(workers.Pool()) as pool, pytest.raises(AgentError, match="timed out after 2 s"):
        pool.configure(entry, {}, "cpu", timeout=2)


def test_an_edit_during_a_command_does_not_reach_its_runs(desk):
    body = "def fit(self, logs):\n    pathlib.Path(__file__).write_text('broken(')"
    desk.run(f"--agent {desk.agent(body)} --seeds 3 --jobs 1")
    assert desk.report()["Mine"]["runs"] == 3


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise ValueError('no\\nluck')", "ValueError: no"),
        ("raise SystemExit", "SystemExit"),
        ("os.fork() and os._exit(3); time.sleep(600)", "its process died with exit status 3"),
        ("os.kill(os.getpid(), 11)", "its process died of SIGSEGV"),
        ("time.sleep(600)", "timed out after 8 s"),
        ("self.act = lambda o: np.full((len(o), 10), 100)", "act returned an invalid slate: each"),
    ],
)
def test_a_failure_is_recorded_with_its_cause_and_the_others_go_on(desk, fault, cause):
    body = f"""
    def fit(self, logs):
        if not os.path.exists("failed once"):
            open("failed once", "w").close()
            {fault}
    """
    options = (
        f"--agent {desk.agent(body)} --seeds 2 --jobs 1 --timeout {8 if 'timed' in cause else 200}"
    )
    done = desk.run(options, status=1)
    assert f"Mine is unranked: it failed on seed 0 ({cause}" in done.stdout
    assert ('mine.py", line' in done.stderr) == fault.startswith("raise")
    row = desk.report()["Mine"]
    assert (row["runs"], row["failed"], row["rank"]) == (1, 1, None)
    if fault == "raise SystemExit":
        desk.run(options)
        assert (desk.report()["Mine"]["runs"], len(desk.stored())) == (2, 2)


def test_two_commands_share_a_folder_and_folders_merge_by_copying(desk):
    words = "run --task sim-100-scarce --agent random --jobs 1"
    commands = [desk.start(f"{words} --seeds 8") for _ in range(2)]
    for command in commands:
        command.communicate(timeout=120)
        assert command.returncode == 0
    desk(f"{words} --seeds 4 --first-seed 6 --out elsewhere")
    shutil.copytree(desk.folder / "elsewhere", desk.folder / "results", dirs_exist_ok=True)
    assert list(desk.report()["random"]["scores"]) == [str(seed) for seed in range(10)]
    assert desk.report(".")["random"]["runs"] == 10


def test_a_disk_that_takes_no_more_corrupts_nothing(desk):
    desk.run("--agent random --seeds 2")
    before = [path.read_bytes() for path in desk.stored()]
    small_files = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))  # noqa: E731
    done = desk("run --task sim-100-scarce --agent random --seeds 4", 2, preexec_fn=small_files)
    assert "cannot write to results" in done.stderr.splitlines()[-1]
    assert '"score":' in done.stderr and "Traceback" not in done.stderr
    assert [path.read_bytes() for path in desk.stored()] == before
    assert not list(desk.folder.rglob("*.part"))


def test_a_damaged_result_is_named_by_report_and_redone_by_run(desk):
    desk.run("--agent random --seeds 1")
    (path,) = desk.stored()
    whole = path.read_text()
    path.write_text(whole[:100])
    assert (
        "seed-0.json is not a slate-env result file" in desk.here("report results", status=2).stderr
    )
    desk.run("--agent random --seeds 1")
    assert desk.report()["random"]["runs"] == 1

    path.write_text(newer := whole.replace('"format_version":2', '"format_version":99'))
    assert "upgrade slate-env" in desk.run("--agent random --seeds 1", status=2).stderr
    assert path.read_text() == newer
