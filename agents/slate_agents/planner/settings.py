"""The planner's settings. All variances are those of a term in a click's logit."""

from dataclasses import dataclass

from slate_agents.online import OnlineSettings
from slate_agents.settings import tunable
from slate_env.numerics.checks import real_number, whole_number


@dataclass(frozen=True)
class PlannerSettings(OnlineSettings):
    caution: float = tunable(0.2, 0.0, 1.0)  # pessimism: a term is its mean − this × variance
    shortlist: int = 256  # items that the search considers for a position, at most
    sweeps: int = 1000  # of each annealing run over the positions; fewer where users differ
    # From logs.
    pairs: bool = True  # False leaves out all interactions between items
    passes: int = 3  # of expectation propagation
    network_steps: int = 1500  # 0 leaves the network out
    # Online, where no validation set can choose the priors.
    optimism: float = tunable(0.27, 0.02, 1.0, log=True)  # the bonus, in place of −caution
    noise: float = tunable(0.099, 0.01, 0.5, log=True)  # scales a Thompson sample's deviations
    own_prior: float = tunable(7.1, 0.5, 50.0, log=True)  # the variance of item × position
    pair_prior: float = tunable(3.6, 0.05, 10.0, log=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, least in {"shortlist": 1, "sweeps": 0, "passes": 1, "network_steps": 0}.items():
            whole_number(name, getattr(self, name), least, 1_000_000)
        for name in ("caution", "optimism", "noise"):
            real_number(name, getattr(self, name), 0, 100)
        for name in ("own_prior", "pair_prior"):
            real_number(name, getattr(self, name), 1e-6, 1e4)
