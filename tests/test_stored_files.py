"""A file of each format version that was ever released. They must always open."""

import pkgutil
from pathlib import Path

import numpy as np
import pytest

from slate_agents import Agent
from slate_agents.registry import current_target
from slate_bench import evaluate, fitted_task
from slate_bench.reporting.leaderboard import build
from slate_bench.results.store import read_folder
from slate_bench.tasks.finding import reference_definitions
from slate_bench.tuning.settings_file import read_settings
from slate_env import Logs, make_world
from slate_env.embedding.vectors import ItemVectors
from slate_env.response.model import ResponseModel

FILES = Path(__file__).parent / "files"


def test_logs_1():
    logs = Logs.load(FILES / "logs-1.parquet")
    assert logs.slates[0].tolist() == [0, 13, 16, 14, 6, 16, 1, 14, 4, 2]
    assert (logs.rewards.tolist(), logs.item_ids[7], logs.n_users) == ([7, 6, 5, 5, 3], "007", 3)


def test_logs_2():
    logs = Logs.load(FILES / "logs-2.parquet")
    assert logs.visits.tolist() == [0, 0, 1, 1]
    assert (logs.truncated.tolist(), logs.next_observations.shape) == ([False, True] * 2, (4, 17))


def test_model_1():
    model = ResponseModel.load(FILES / "model-1.safetensors")
    assert (model.n_items, model.slate_size, model.n_users, model.item_ids[7]) == (20, 10, 3, "007")


def test_model_1_of_the_default_kind():
    world = make_world("SlateResponse-v0", model=FILES / "model-1-context.safetensors")
    assert world.click_probs([[2, 1]], 1)[0] == pytest.approx([0.1283, 0.4122], abs=1e-4)
    assert (world.user_ids[1], world.candidates[1].tolist()) == ("y", [0, 1, 2, 3])


def test_embeddings_1():
    found = ItemVectors.load(FILES / "embeddings-1.safetensors").similar("007")
    assert found == [("7", pytest.approx(0.6)), ("a", 0)]


def test_agent_1():
    agent = Agent.load(FILES / "agent-1.safetensors")
    assert agent.act([0, 1, 2])[1].tolist() == [6, 11, 17, 13, 5, 9, 17, 0, 10, 4]


def test_result_1():
    (result,) = read_folder(FILES / "results-1")
    assert (result.run.agent, result.scores.score) == ("random", 3.157438321831117)
    assert result.run.definition == reference_definitions()[result.run.task]  # so it shares a board


def test_settings_1():
    agent, settings = read_settings(FILES / "settings-1.json")
    assert (agent, round(settings["cell_prior"])) == ("position-table", 32)


def test_result_1_of_a_fitted_task_shares_a_board_with_a_new_run():
    (old,) = read_folder(FILES / "results-1-fitted")
    task = fitted_task(FILES / "model-1-context.safetensors", budget=99, response_share=0.5)
    new = evaluate("position-table", task, seeds=1)
    (board,) = build([old, *evaluate("random", task, seeds=1).results]).boards
    assert {row.agent for row in board.rows} == {"position-table", "random"}
    assert (old.run.target, old.scores.score) == (new.run.target, new.mean)


def test_each_class_that_a_released_file_names_is_still_found():
    released = (
        "baselines:Random baselines:Oracle position_table:PositionTable rankers:GreedyMLP "
        "rankers:PairwiseMLP rankers:PositionMLP rankers:ARPositionMLP rankers:GreedyLSTM "
        "rankers:ARLSTM list_cvae:ListCVAE planner.agent:Planner ppo:PPO slateq:SlateQ "
        "position_thompson:PositionThompson wolpertinger:Wolpertinger latent_sac:LatentSAC "
        "mnl:MNLUCB mnl:MNLThompson"
    )
    for target in released.split():
        found = pkgutil.resolve_name(current_target(f"slate_agents.{target}"))
        assert found.__name__ == target.partition(":")[2]


def test_logs_3():
    logs = Logs.load(FILES / "logs-3.parquet")
    assert (logs.actions.tolist(), logs.signals["cart"].tolist()) == ([[1, 2]], [[1, 0]])
    assert (logs.item_ids[2], logs.item_features[2, 0], logs.shown[0, 1]) == ("c", 3, False)


def test_version_2_of_models_embeddings_agents_and_results():
    for kind, load, content in [
        ("model-{}-context", ResponseModel.load, lambda model: (model.weights, model.user_ids)),
        ("embeddings-{}", ItemVectors.load, vars),
        ("agent-{}", Agent.load, lambda agent: agent.act([0, 1, 2])),
    ]:
        old, new = (content(load(FILES / f"{kind.format(v)}.safetensors")) for v in (1, 2))
        np.testing.assert_equal(old, new)
    assert read_folder(FILES / "results-2") == read_folder(FILES / "results-1")
