import numpy as np
import pytest
import torch

from slate_env import Logs
from slate_env.fitting.world import fit_world
from slate_env.training import descent
from slate_env.training.descent import descend, rows_of
from slate_env.training.generator import TensorGenerator


def test_it_equals_pytorchs_adam_under_the_documented_schedule():
    x, y, start = TensorGenerator(0, "cpu").normals(3, 20, 20)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))

    def loss(weights):
        return ((x @ weights.T).tanh() - y).square().mean()

    steps = [step for step, _ in descend([ours], lambda _: {"loss": loss(ours)}, 10, 0.1)]
    adam = torch.optim.Adam([theirs])
    for rate in [0.1] * 6 + [0.08, 0.06, 0.04, 0.02]:
        adam.param_groups[0]["lr"] = rate
        adam.zero_grad()
        loss(theirs).backward()
        adam.step()
    assert steps == list(range(1, 11))
    torch.testing.assert_close(ours, theirs)


def test_a_large_table_moves_a_rare_row_about_as_far_as_adam_would(monkeypatch):
    def moves(largest):
        monkeypatch.setattr(descent, "_LARGE_TABLE", largest)
        table = torch.zeros(3, 1, requires_grad=True)

        def losses(done):  # row 0 is in every batch, row 1 in one of them, and row 2 in none
            ids = [0, 1] if round(400 * done.item()) == 100 else [0]
            return {"loss": rows_of(table, torch.tensor(ids)).sum()}

        list(descend([table], losses, 400, 0.1))
        return table.detach()

    torch.testing.assert_close(moves(2), moves(3), rtol=0.05, atol=0)


@pytest.mark.parametrize("kind", ["context", "paper"])
def test_a_fit_with_large_tables_finds_tastes_that_only_embeddings_can_hold(kind, monkeypatch):
    monkeypatch.setattr(descent, "_LARGE_TABLE", 10)
    rng = np.random.default_rng(0)
    slates, users = rng.integers(200, size=(12_000, 2)), rng.integers(200, size=12_000)
    probs = np.where((slates + users[:, None]) % 2, 0.9, 0.1)
    logs = Logs(slates, rng.random(slates.shape) < probs, users=users)
    fit = fit_world(logs, kind, steps=400 if kind == "context" else 1200, exploit_check=False)
    assert fit.measures[f"{kind} model"].log_loss < 0.5  # the truth has 0.33, and a coin 0.69
