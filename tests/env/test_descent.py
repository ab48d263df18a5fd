import torch

from slate_env.fitting.descent import Dice, descend


def test_it_equals_pytorchs_adam_under_the_documented_schedule():
    x, y, start = Dice(0, "cpu").normals(3, 20, 20)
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
