"""The simulator distilled into a response model, as in the List-CVAE paper."""

from pathlib import Path

from slate_env.lazy import naming_the_extra
from slate_env.numerics.checks import whole_number
from slate_env.numerics.threads import one_torch_thread
from slate_env.policies.collect import collect_logs
from slate_env.response import paper
from slate_env.response.cache import cached
from slate_env.response.model import ResponseModel
from slate_env.worlds.interaction import InteractionWorld, PersonalWorld

# For the default arguments: what `_fit` gave on an AMD Zen 3 with PyTorch 2.13.0. It never changes.
_SHIPPED = {(100, 10, 1, 0): Path(__file__).with_name("distilled.safetensors")}
_SLATES = 1_000_000
_MAX_USERS = 100_000  # who get ten of those slates each


def distilled(n_items: int, slate_size: int, n_users: int, world_seed: int) -> ResponseModel:
    """A response model of `SlateSim-v0`, or of `SlateSimPersonal-v0` if there are several users.

    It is shipped, cached or fitted on the spot. Only fitting needs PyTorch.
    """
    if whole_number("with no model, n_users", n_users, 1, _MAX_USERS) == 1:
        world = InteractionWorld(n_items, slate_size, world_seed=world_seed)
    else:
        world = PersonalWorld(n_items, slate_size, world_seed=world_seed, n_users=n_users)
    paper.responses(slate_size)  # refuses a size that the softmax cannot hold
    key = world.n_items, world.slate_size, world.n_users, world.world_seed
    if key in _SHIPPED:
        return ResponseModel.load(_SHIPPED[key])
    return cached(("SlateResponse-v0", *key), lambda: _fit(world), for_good=True)


def _fit(world: InteractionWorld) -> ResponseModel:
    with naming_the_extra():
        from rich.console import Console
        from rich.progress import Progress

        from slate_env.training.paper import fit_paper_model

    steps = min(max(3 * world.n_items * world.slate_size * world.n_users, 300), 8000)
    with Progress(console=Console(stderr=True)) as bars, one_torch_thread():
        bar = bars.add_task("Distilling the simulator, once", total=1)
        model = fit_paper_model(
            collect_logs(world, _SLATES), steps=steps, advance=lambda by: bars.advance(bar, by)
        )
        bars.update(bar, completed=1)
    return model
