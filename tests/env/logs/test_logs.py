import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slate_env import Logs, collect_logs, make_world
from slate_env.storage.files import Format, written_whole


def test_uniform_logs_are_uniform_and_say_so():
    world = make_world("SlateSimPersonal-v0", n_items=7, slate_size=2, n_users=3)
    logs = collect_logs(world, 100_000, seed=0)
    assert stats.chisquare(np.bincount(logs.slates @ [21, 3] + logs.users)).pvalue > 0.001
    assert logs.propensities.prod(axis=1) == pytest.approx(1 / 49)
    probs = world.click_probs(logs.slates, logs.users)
    for rows in (probs < 0.3, probs > 0.7):
        assert logs.clicks[rows].mean() == pytest.approx(probs[rows].mean(), abs=0.005)
    assert (logs.visits, logs.observations, logs.item_ids) == (None, None, None)


def test_a_seed_fixes_the_logs_and_neighbouring_seeds_share_no_row():
    world = make_world("SlateSim-v0")
    first, again, other = (collect_logs(world, 500, seed=seed) for seed in (0, 0, 1))
    np.testing.assert_equal(vars(first), vars(again))
    assert len(np.unique(np.vstack([first.slates, other.slates]), axis=0)) == 1000


def test_a_policys_propensities_recover_another_slates_value():
    world = make_world("SlateSim-v0", n_items=3, slate_size=2)
    chances, rng = np.array([0.6, 0.3, 0.1]), np.random.default_rng(0)

    def policy(users):
        slates = rng.choice(3, (len(users), 2), p=chances)
        return slates, chances[slates]

    logs = collect_logs(world, 400_000, policy=policy)
    weights = (logs.slates == [1, 0]).all(axis=1) / logs.propensities.prod(axis=1)
    assert (weights * logs.rewards).mean() == pytest.approx(
        world.expected_reward([[1, 0]]), rel=0.02
    )


def test_an_agent_is_a_policy_with_unknown_propensities():
    class OwnNumber:
        def act(self, users):
            return np.tile(users[:, None], 10)

    logs = collect_logs(make_world("SlateSimPersonal-v0"), 20, policy=OwnNumber())
    assert np.array_equal(logs.slates[:, 9], logs.users)
    assert logs.propensities is None


@given(st.integers(0, 5), st.integers(1, 3), st.lists(st.text(), min_size=2), st.booleans())
def test_logs_come_back_as_they_were_saved(tmp_path_factory, rows, k, item_ids, full):
    rng = np.random.default_rng(rows)
    optional = {
        "rewards": rng.random(rows),
        "users": rng.integers(3, size=rows),
        "propensities": 1 - rng.random((rows, k)),
        "visits": rng.integers(9, size=rows),
        "observations": rng.random((rows, 4), np.float32),
        "item_ids": ["007", "7", *item_ids],
        "n_users": 9,
    }
    logs = Logs(*rng.integers(2, size=(2, rows, k)), **(optional if full else {}))
    path = tmp_path_factory.mktemp("logs") / "é [1]*.parquet"
    logs.save(path)
    loaded = Logs.load(path)
    for name, value in vars(logs).items():
        np.testing.assert_array_equal(getattr(loaded, name), value, strict=True)


def test_other_libraries_read_the_columns_and_the_ids(tmp_path):
    ids = [f"item {number}" for number in range(10_000)]
    Logs([[0, 1], [2, 3], [4, 9999]], np.eye(3, 2), item_ids=ids).save(path := tmp_path / "logs")
    table = pl.read_parquet(path)
    assert table["slates"].to_list() == [[0, 1], [2, 3], [4, 9999]]
    assert [text for row in table["item_ids"] for text in row] == ids


def test_rows_can_be_selected():
    logs = collect_logs(make_world("SlateSimPersonal-v0"), 100)
    poor = logs[logs.rewards <= 2]
    assert np.array_equal(poor.users, logs.users[logs.rewards <= 2])
    assert (poor.n_items, poor.n_users, poor.rewards.max()) == (100, 50, 2)


def test_unreadable_files_are_named(tmp_path):
    path = tmp_path / "logs.parquet"
    collect_logs(make_world("SlateSim-v0"), 100).save(path)
    for content in (path.read_bytes()[:-50], b"", b"slate,item\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"logs\.parquet is not .* or it is cut off"):
            Logs.load(path)
    pl.DataFrame({"a": [1]}).write_parquet(path)
    with pytest.raises(ValueError, match="not a slate-env logs file"):
        Logs.load(path)
    pl.DataFrame({"a": [1]}).write_parquet(
        path, metadata=Format("logs", 99, "").to_metadata({}, {})
    )
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        Logs.load(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), written_whole(tmp_path / "file") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"slates": [0, 1]}, r"shape \(N, k\), got \(2,\)"),
        ({"clicks": [[0, 2]]}, "click .* from 0 to 1, got 2"),
        ({"clicks": [[0]]}, r"clicks must have shape \(1, 2\)"),
        ({"users": [0, 0]}, r"users must have shape \(1,\)"),
        ({"n_items": 1}, "item id .* got 1"),
        ({"shown": [[0, 1]]}, "click at 0, which was not shown"),
        ({"signals": {"cart": [[1]]}}, r"cart must have shape \(1, 2\)"),
        ({"observations": {"candidates": [[0, 5]]}}, "item 1, which is not among its candidates"),
        ({"times": ["soon"]}, "times must be numbers"),
        ({"rewards": [np.nan]}, "rewards must be finite"),
        ({"propensities": [[0.5, 0]]}, "propensities .* got 0"),
    ],
)
def test_bad_columns_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        Logs(**{"slates": [[0, 1]], "clicks": [[1, 0]], **changes})


def test_bad_requests_are_named():
    world = make_world("SlateSim-v0")
    with pytest.raises(ValueError, match=r"n_slates .* to 100,000,000, got"):
        collect_logs(world, 10**12)
    with pytest.raises(ValueError, match="got 100"):
        collect_logs(world, 1, policy=lambda users: np.full((1, 10), 100))


def with_requests():
    return Logs(
        [[2, 0], [1, -1]],
        [[0, 1], [1, 0]],
        users=[1, 0],
        shown=[[1, 1], [1, 0]],
        signals={"purchase": [[False, True], [False, False]], "dwell.s": [[0, 2.5], [1, 0]]},
        propensities=[[0.5, 0.5], [1, 0]],
        times=np.array(["1970-01-02", "1970-01-03"], "M8[D]"),
        observations={"user": np.eye(2, dtype=np.float32), "candidates": [[0, 1, 2], [1, -1, -1]]},
        item_features=[[1.0], [2.0], [3.0]],
        item_ids=["a", "b", "c"],
        user_ids=["x", "y"],
    )


def test_requests_and_feedback_are_kept_through_files_and_selections(tmp_path):
    logs = with_requests()
    assert (logs.actions.tolist(), logs.times.tolist()) == ([[2, 0], [0, 1]], [86_400, 172_800])
    assert (logs.slates[1, 1], logs.propensities[1, 1]) == (0, 1)
    logs.save(tmp_path / "logs")
    np.testing.assert_equal(vars(Logs.load(tmp_path / "logs")), vars(logs))
    second = logs[1:]
    assert (second.signals["dwell.s"].tolist(), second.shown.tolist()) == ([[1, 0]], [[1, 0]])
    assert Logs([[0, 1]], [[0, 0]]).shown.all()


def test_aligned_logs_name_the_same_items_and_users():
    other = Logs([[0, 1]], [[0, 0]], item_ids=["c", "a", "b"], user_ids=["y", "z", "x"])
    logs = with_requests().align(other)
    assert logs.item_ids[logs.slates][logs.shown].tolist() == ["c", "a", "b"]
    assert (logs.user_ids[logs.users].tolist(), logs.n_users) == (["y", "x"], 3)
    assert logs.observations["candidates"].tolist() == [[1, 2, 0], [2, -1, -1]]
    assert logs.item_features.ravel().tolist() == [3, 1, 2]
    with pytest.raises(ValueError, match="the item 'c', which the Logs lacks"):
        logs.align(Logs([[0, 1]], [[0, 0]], item_ids=["a", "b"], user_ids=["x", "y"]))
