"""Other processes, and folders that are read-only, shared or oddly named."""

import ctypes
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import slate_env
from slate_env.response import cache
from slate_env.response.model import ResponseModel

MODEL = Path(__file__).parents[1] / "files" / "model-1.safetensors"

IN_PROCESSES = """
import functools, sys
import gymnasium as gym, numpy as np

def make(env_id):
    return gym.make(f"slate_env:{env_id}", **{"model": sys.argv[2]} if "Response" in env_id else {})

def rewards(envs):
    rng = np.random.default_rng(0)
    found = [envs.step(rng.integers(20, size=(2, 10)))[1] for _ in range(60)]
    envs.close()
    assert np.any(found)
    return np.float32(found)

if __name__ == "__main__":
    from stable_baselines3.common.vec_env import SubprocVecEnv

    for name in ("SimPersonal", "Response", "Session"):
        makers = [functools.partial(make, f"Slate{name}-v0")] * 2
        same = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
        (here := gym.vector.SyncVectorEnv(makers, **same)).reset(seed=0)
        (there := gym.vector.AsyncVectorEnv(makers, context=sys.argv[1], **same)).reset(seed=0)
        assert np.array_equal(expected := rewards(here), rewards(there))
    (there := SubprocVecEnv(makers, sys.argv[1])).seed(0)
    there.reset()
    assert np.array_equal(expected, rewards(there))
"""

FORKED_DISTILLING = """
import multiprocessing, torch, slate_env
from slate_env.worlds import distilled

def value(_):
    world = slate_env.make_world("SlateResponse-v0", n_items=3, slate_size=2)
    return world.expected_reward([[0, 1]]).item()

distilled._SLATES = 100_000
torch.set_num_threads(2)
torch.ones(10**6).exp()  # starts the threads, which a fork loses
with multiprocessing.get_context("fork").Pool(2) as pool:
    values = pool.map_async(value, [0, 1], chunksize=1).get(timeout=100)
distilled._fit = None
assert values == [value(0)] * 2
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_environments_in_other_processes_give_what_they_give_here(tmp_path, method):
    (program := tmp_path / "program.py").write_text(IN_PROCESSES)
    subprocess.run([sys.executable, program, method, MODEL], check=True, timeout=200)


def test_two_forked_processes_fill_one_cache(tmp_path):
    folder = tmp_path / "ça c'est [1]"
    environment = os.environ | {"SLATE_ENV_CACHE": str(folder)}
    subprocess.run([sys.executable, "-c", FORKED_DISTILLING], check=True, env=environment)
    assert [path.suffix for path in (folder / "worlds").iterdir()] == [".safetensors"]


FORKED_LOADING = """
import multiprocessing, slate_env

def copy(name):
    slate_env.Logs.load("logs.parquet").save(name)
    return slate_env.Logs.load(name).rewards.sum()

logs = slate_env.collect_logs(slate_env.make_world("SlateSim-v0"), 100_000)
logs.save("logs.parquet")
assert copy("here") == logs.rewards.sum()
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(copy, "ab").get(timeout=60) == [logs.rewards.sum()] * 2
"""
STEP = """
import gymnasium as gym
env = gym.make("slate_env:SlateSim-v0")
env.reset(seed=0)
print([env.step(range(10))[1] for _ in range(20)])
"""


def test_logs_load_and_save_in_a_worker_that_was_forked_after_their_use(tmp_path):
    subprocess.run([sys.executable, "-c", FORKED_LOADING], check=True, cwd=tmp_path)


def test_a_full_disk_or_a_damaged_numba_cache_means_compiling_anew(tmp_path):
    def rewards(**options):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", STEP], env=environment, **options)

    expected = rewards()
    for number, path in enumerate(sorted(tmp_path.rglob("*.nb[ic]"))):
        path.write_bytes(path.read_bytes()[: (0, 40, 10**9)[number % 3]])
    full = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # noqa: E731
    assert rewards(preexec_fn=full) == expected


def test_an_import_in_a_forked_worker_is_refused_where_it_would_hang(tmp_path):
    (tmp_path / "pages.csv").write_text("page,position,item,click\n1,1,a,1\n")
    program = (
        "import multiprocessing; from slate_env.importing.slates import import_slates\n"
        "import_slates('pages.csv')\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    pool.apply_async(import_slates, ['pages.csv']).get(timeout=30)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert b'get_context("spawn")' in done.stderr.splitlines()[-1]


def test_a_kernel_is_compiled_anew_when_one_that_it_calls_has_changed(tmp_path):
    head = "from slate_env.numerics.compiled import kernel\n"
    (tmp_path / "outer.py").write_text(f"{head}from inner import g\n@kernel\ndef f(): return g()")
    program = "from outer import f; print(f(), len(f.stats.cache_hits))"
    printed = []
    for value in (1, None, 22):
        if value:
            (tmp_path / "inner.py").write_text(f"{head}@kernel\ndef g(): return {value}")
        printed += subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).split()
    assert list(map(int, printed)) == [1, 0, 1, 1, 22, 0]


def heed_permissions():
    """Root writes anywhere, unless it gives up that capability."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(24, 1, 0, 0, 0) == 0  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE


def test_a_read_only_install_and_home_still_work(tmp_path):
    home = tmp_path / "mon été"
    source, ignored = Path(slate_env.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, home / "slate_env", ignore=ignored)
    for path in (home, *home.rglob("*")):
        path.chmod(0o555)
    before = set(home.rglob("*"))
    program = (
        "import slate_env; from slate_env.response import cache, model\n"
        f"load = lambda: model.ResponseModel.load({str(MODEL)!r})\n"
        "world = slate_env.make_world('SlateResponse-v0', model=cache.cached(0, load))\n"
        "print(slate_env.__file__, slate_env.collect_logs(world, 99).rewards.sum())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=home,
        env={"HOME": str(home)},
        preexec_fn=heed_permissions,
    )
    logs = slate_env.collect_logs(slate_env.make_world("SlateResponse-v0", model=MODEL), 99)
    assert printed.decode() == f"{home}/slate_env/__init__.py {logs.rewards.sum()}\n"
    assert set(home.rglob("*")) == before


def test_a_user_with_no_home_has_no_cache(monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CACHE_HOME", "SLATE_ENV_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 987_654)
    monkeypatch.chdir(tmp_path)
    assert cache.cached(0, lambda: ResponseModel.load(MODEL)).n_items == 20
    assert not list(tmp_path.iterdir())


def test_the_cache_refits_what_is_damaged_and_drops_what_was_used_longest_ago(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("SLATE_ENV_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 2.5 * MODEL.stat().st_size)
    fits = []

    def use(key, **options):
        cache.cached(key, lambda: fits.append(key) or ResponseModel.load(MODEL), **options)
        for path in tmp_path.rglob("*.safetensors"):  # a second passes
            os.utime(path, (0, path.stat().st_mtime - 1))

    use("world", for_good=True)
    for key in "abacab":
        use(key)
    use("world", for_good=True)
    assert fits == ["world", *"abcb"]
    (path,) = (tmp_path / "worlds").iterdir()
    path.write_bytes(path.read_bytes().replace(b"seconds", b"secants"))
    use("world", for_good=True)
    assert fits[-1] == "world"
