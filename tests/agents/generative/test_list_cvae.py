import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import cross_entropy, normalize

from slate_agents import Problem
from slate_agents.generative.list_cvae import ListCVAE, gaussian_kl
from slate_agents.nn.partition import log_partition
from slate_env import collect_logs, make_world
from slate_env.training.generator import TensorGenerator

WORLD = make_world("SlateSim-v0", n_items=30, slate_size=3, sigma=0.2)
LOGS = collect_logs(WORLD, 20_000)
SHORT = {"steps": 300, "embedding_steps": 200, "hidden": 48, "learning_rate": 0.005, "beta": 1.0}


def trained(**settings):
    agent, losses = ListCVAE(Problem.from_world(WORLD), SHORT | settings), {}
    agent.on_progress = lambda step, steps, latest: losses.update(latest)
    agent.fit(LOGS)
    return agent, losses


def test_the_kl_equals_pytorchs():
    a, b, c, d = TensorGenerator(0, "cpu").normals(4, 50)
    expected = kl_divergence(Normal(a, b.exp()), Normal(c, d.exp()))
    torch.testing.assert_close(gaussian_kl(a, b, c, d), expected)


@pytest.mark.parametrize("logits", [30, 5])
@pytest.mark.parametrize("scale", [1, 300])
def test_the_loss_and_its_gradient_equal_a_plain_softmax(logits, scale):
    agent, generator = ListCVAE(Problem(30, 3), {"logits": logits}), TensorGenerator(0, "cpu")
    agent.items = normalize(generator.normals(30, 8))
    vectors = (scale * generator.normals(7, 3, 8)).requires_grad_()
    slates = generator.integers(30, 7, 3)
    ours = agent._cross_entropy(vectors, agent.items[slates], TensorGenerator(1, "cpu"))

    scores = vectors @ agent.items.T
    if logits < 30:  # the true item first, then the batch's negatives
        negatives = TensorGenerator(1, "cpu").integers(30, logits - 1)
        scores = torch.cat([scores.gather(2, slates[..., None]), scores[..., negatives]], dim=2)
        slates = torch.zeros_like(slates)
    plain = cross_entropy(scores.transpose(1, 2), slates, reduction="none")
    torch.testing.assert_close(ours, plain, atol=1e-3, rtol=1e-4)
    gradients = (torch.autograd.grad(loss.sum(), vectors) for loss in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_beta_follows_its_schedule():
    agent = ListCVAE(Problem(3, 2), {"beta": 2, "beta_start": 0.25, "warmup": 0.5})
    assert agent.beta(torch.tensor([0, 0.25, 0.5, 0.9])).tolist() == [0.5, 1.25, 2, 2]
    assert ListCVAE(Problem(3, 2), {"beta": 2, "warmup": 0}).beta(torch.tensor(0.0)) == 2


def test_the_losses_do_not_grow_with_the_batch():
    small, large = (trained(steps=1, batch_size=size)[1] for size in (256, 4096))
    for name in ("kl", "reconstruction"):
        assert small[name].item() == pytest.approx(large[name].item(), rel=0.1)
    assert large["reconstruction"].item() == pytest.approx(3 * np.log(30), rel=0.05)


def test_a_low_beta_keeps_the_latent_in_use():
    (loose, loose_losses), (tight, tight_losses) = trained(beta=0.01), trained(beta=5)
    assert loose_losses["kl"] > 5 > 0.05 > tight_losses["kl"]
    varieties = [len(np.unique(agent.act(np.zeros(2000, int)), axis=0)) for agent in (loose, tight)]
    assert varieties[0] > 20 * varieties[1]


@pytest.mark.parametrize("condition", ["sum", "vector"])
@pytest.mark.parametrize("others", [{"prior": "learned"}, {"prior": "fixed", "logits": 10}])
def test_every_variant_learns(condition, others):
    slates = trained(condition=condition, **others)[0].act(np.zeros(1000, int))
    assert WORLD.expected_reward(slates).mean() > LOGS.rewards.mean() + 0.7


def test_training_that_diverges_is_an_error():
    with pytest.raises(FloatingPointError, match="learning_rate"):
        trained(learning_rate=10.0, steps=30)


@pytest.mark.parametrize(("n", "width"), [(1, 1), (37, 11), (1000, 32)])
def test_the_partition_equals_logsumexp_at_any_width(n, width):
    generator = TensorGenerator(0, "cpu")
    vectors = (3 * generator.normals(5, 2, width)).requires_grad_()
    items = generator.normals(n, width)
    ours, plain = log_partition(vectors, items), (vectors @ items.T).logsumexp(2)
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(values.sum(), vectors) for values in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("rows", "steps"), [(9, 200), (12_800, 500), (10**5, 2000), (10**6, 4000)])
def test_small_logs_get_ten_passes_at_most(rows, steps):
    assert ListCVAE.Settings().steps_for(rows) == steps
