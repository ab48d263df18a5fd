import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from slate_agents import Problem, agent_class
from slate_agents.rankers import mlp, ranker
from slate_env import Logs, OneStepWorld, collect_logs, make_world
from slate_env.search.retrieval import top_k

SHORT = {"steps": 300, "embedding_steps": 100, "hidden": 32, "learning_rate": 0.01}


class Places(OneStepWorld):
    """Items 0 to 2 are best at their own position, 3 to 5 are good anywhere but first."""

    def __init__(self):
        super().__init__(n_items=8, slate_size=3)
        self.rates = np.array(
            [
                [0.95, 0.7, 0.0, 0.1, 0.1, 0.1, 0.5, 0.0],
                [0.0, 0.95, 0.0, 0.8, 0.7, 0.6, 0.0, 0.0],
                [0.0, 0.0, 0.95, 0.8, 0.7, 0.6, 0.0, 0.0],
            ]
        )

    def _click_probs(self, slates, users):
        return self.rates[np.arange(3), slates]


class Pairs(OneStepWorld):
    """Item 0 is best first. Item 3 is a sure click right after it, and item 2 is best otherwise."""

    def __init__(self):
        super().__init__(n_items=4, slate_size=2)

    def _click_probs(self, slates, users):
        second = np.select([(slates == [0, 3]).all(1), slates[:, 1] == 2], [1.0, 0.6], 0.05)
        return np.column_stack([np.where(slates[:, 0] == 0, 0.9, 0.2), second])


def trained(name, world, **settings):
    settings = {} if name == "position-table" else SHORT | settings
    agent = agent_class(name)(Problem.from_world(world), settings)
    agent.fit(collect_logs(world, 20_000))
    return agent


@pytest.mark.parametrize(
    ("name", "world", "slate"),
    [
        ("greedy-mlp", Places, [3, 1, 4]),
        ("pairwise-mlp", Places, [3, 1, 4]),
        ("position-mlp", Places, [0, 1, 6]),
        ("greedy-lstm", Places, [0, 1, 6]),
        ("ar-position-mlp", Places, [0, 1, 2]),
        ("ar-lstm", Places, [0, 1, 2]),
        ("position-table", Places, [0, 1, 2]),
        ("ar-position-mlp", Pairs, [0, 2]),
        ("ar-lstm", Pairs, [0, 3]),
    ],
)
def test_each_finds_the_slate_that_its_rule_implies(name, world, slate):
    unshrunk = {"shrinkage": 0.0} if "lstm" in name else {}
    (found,) = trained(name, world(), **unshrunk).act([0]).tolist()
    assert sorted(found) == sorted(slate) if slate[0] == 3 else found == slate


def test_carrying_the_state_equals_rerunning_the_prefix_in_any_block_size(monkeypatch):
    world = make_world("SlateSimPersonal-v0", n_items=11, slate_size=5, n_users=3)
    agent = trained("ar-lstm", world, steps=30)
    expected = []
    for user in range(3):
        slate = []
        for _ in range(5):
            options = torch.tensor([[*slate, item] for item in range(11)])
            logits, _ = agent.network(agent.inputs(options, torch.full([11], user)))
            slate.append(logits[:, -1].argmax().item())
        expected.append(slate)
    for block in (4, 22, 4096):
        monkeypatch.setattr(ranker, "_BLOCK", block)
        assert agent.act([2, 0, 1, 2]).tolist() == [expected[user] for user in (2, 0, 1, 2)]


def test_the_pairwise_loss_equals_a_plain_loop():
    agent = mlp.PairwiseMLP(Problem(9, 3), {"alpha": 0.25, "margin": 0.2})
    p, clicks = np.array([[0.9, 0.5, 0.6], [0.1, 0.2, 0.3]]), np.array([[1, 1, 0], [0, 0, 0]], bool)
    entropy = -np.log(np.where(clicks, p, 1 - p)).mean()
    ranking = (max(0.2 - (0.9 - 0.6), 0) + max(0.2 - (0.5 - 0.6), 0)) / 2
    losses = agent.losses(torch.tensor(p).logit(), torch.tensor(1.0 * clicks), torch.tensor(clicks))
    assert losses["loss"].item() == pytest.approx(0.25 * entropy + 0.75 * ranking)


@given(st.integers(1, 30), st.sampled_from([3, 10**6]), st.booleans())
def test_mean_clicks_equal_a_plain_loop(rows, n_items, by_position):
    rng = np.random.default_rng(rows)
    slates, clicks = rng.integers(3, size=(rows, 2)), rng.integers(2, size=(rows, 2))
    logs = Logs(slates, clicks, users=rng.integers(2, size=rows), n_items=n_items)
    for (row, position), mean in np.ndenumerate(ranker.mean_clicks(logs, by_position)):
        alike = (slates == slates[row, position]) & (logs.users == logs.users[row])[:, None]
        alike &= (np.arange(2) == position) | (not by_position)
        assert mean == pytest.approx(clicks[alike].mean())


@given(st.integers(1, 20), st.integers(1, 8))
def test_top_k_equals_sorting(n, k):
    scores = np.random.default_rng(n).random((3, n))
    assert top_k(scores, k).tolist() == [(list(np.argsort(-row)) * k)[:k] for row in scores]


def test_the_table_does_not_trust_one_lucky_click():
    slates = [[0]] * 100 + [[1]] + [[2]] * 100
    clicks = [[1]] * 70 + [[0]] * 30 + [[1]] + [[0]] * 100
    agent = agent_class("position-table")(Problem(3, 1))
    agent.fit(Logs(slates, clicks))
    assert agent.act([0]).tolist() == [[0]]


def test_the_table_gives_users_with_few_logs_or_none_what_all_users_like():
    # User 0 likes item 0, user 1 likes item 1 more, user 2 passed over item 2 once.
    slates, users = [[0]] * 100 + [[1]] * 200 + [[2]], [0] * 200 + [1] * 100 + [2]
    clicks = np.arange(301) % 10 < np.repeat([5, 2, 10, 0], [100, 100, 100, 1])
    agent = agent_class("position-table")(Problem(3, 1, n_users=4))
    agent.fit(Logs(slates, clicks[:, None], users=users))
    assert agent.act([0, 1, 2, 3]).tolist() == [[0], [1], [1], [1]]


def test_an_lstms_targets_lie_between_the_clicks_and_their_cells_rates():
    logs = Logs([[0, 1], [0, 0], [1, 1]], [[1, 1], [0, 0], [1, 0]])
    agent = agent_class("ar-lstm")(Problem.from_logs(logs), {"shrinkage": 0.5})
    assert agent.targets(logs).tolist() == [[0.75, 0.75], [0.25, 0], [1, 0.25]]
