"""The method of Snoek, Larochelle and Adams (2012) as an Optuna sampler."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sklearn import clone
from threadpoolctl import threadpool_limits

from slate_bench.tuning.acquisition import Acquisition, acquisition_values
from slate_bench.tuning.cube import Cube
from slate_bench.tuning.surrogate import KernelChain
from slate_env.numerics.arrays import Floats
from slate_env.numerics.checks import one_of, whole_number

_FANTASIES = 8  # sampled outcomes of the pending trials, for each draw of the kernel
_CANDIDATES, _STARTS, _NEIGHBOURS = 2048, 8, 32
_RADII = (0.1, 0.03, 0.01, 0.003, 0.001, 0.0003)


class BayesSampler(BaseSampler):
    """Bayesian optimisation with a Gaussian-process surrogate.

    The acquisition function is averaged over MCMC draws of the kernel's parameters, and over
    sampled outcomes (fantasies) of the pending trials. A failed trial counts as the worst.

    Args:
        acquisition: Expected improvement, probability of improvement or upper confidence bound.
        per_second: Divide the improvement by a second model's predicted run time. A trial's time
            is its user attribute "seconds", or else its duration.
        kernel_draws: The number of MCMC draws.
        startup_trials: Trials drawn at random before there is a model.
    """

    def __init__(
        self,
        acquisition: Acquisition = "ei",
        *,
        per_second: bool = False,
        kernel_draws: int = 10,
        startup_trials: int = 5,
        seed: int | None = None,
    ) -> None:
        self._acquisition: Acquisition = one_of("acquisition", acquisition, get_args(Acquisition))
        if per_second and acquisition == "ucb":
            raise ValueError("per second needs an improvement to divide: use ei or pi, not ucb")
        self._per_second = per_second
        self._draws = whole_number("kernel_draws", kernel_draws, 1)
        self._startup_trials = whole_number("startup_trials", startup_trials, 2)
        self._rng = np.random.default_rng(seed)
        self._random = RandomSampler(int(self._rng.integers(2**32)))
        self._score_chain, self._time_chain = KernelChain(self._rng), KernelChain(self._rng)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        if (count := len(study.directions)) > 1:
            raise ValueError(f"BayesSampler takes one objective, and this study has {count}")
        space = intersection_search_space(study.get_trials(deepcopy=False))
        return {name: kind for name, kind in space.items() if not kind.single()}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        usable = [t for t in standing_trials(study) if search_space.keys() <= t.params.keys()]
        ended = [t for t in usable if t.state in (TrialState.COMPLETE, TrialState.FAIL)]
        running = [t for t in usable if t.state is TrialState.RUNNING]
        sign = 1 if study.direction is StudyDirection.MAXIMIZE else -1
        scores = sign * np.array([t.value for t in ended], float)
        known = np.isfinite(scores)
        if not search_space or known.sum() < 2 or len(ended) + len(running) < self._startup_trials:
            return {}

        cube = Cube(search_space)
        points, pending = (
            np.array([cube.point(t.params) for t in trials]).reshape(-1, cube.dimensions)
            for trials in (ended, running)
        )
        scores = np.nan_to_num(
            scores, nan=scores[known].min(), neginf=scores[known].min(), posinf=scores[known].max()
        )
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Predicted variances smaller than 0")
            acquisition = self._fit_acquisition(
                cube.features(points), scores, cube.features(pending)
            )
            cost = self._log_seconds(
                cube.features(points)[known], [t for t, k in zip(ended, known, strict=True) if k]
            )

            def objective(candidates: Floats) -> Floats:
                features = cube.features(candidates)
                return np.asarray(acquisition(features) - cost(features))

            return cube.params(_maximise(objective, points[scores.argmax()], self._rng))

    def _fit_acquisition(
        self, x: Floats, scores: Floats, pending: Floats
    ) -> Callable[[Floats], Floats]:
        y = (scores - scores.mean()) / (scores.std() or 1)
        models = self._score_chain.models(x, y, self._draws)
        if len(pending):
            models = [self._fantasise(model, x, y, pending) for model in models]
        best = np.hstack([model.predict(model.X_train_).max(axis=0) for model in models])

        def acquisition(features: Floats) -> Floats:
            posteriors = [model.predict(features, return_std=True) for model in models]
            mean, std = (np.column_stack(part) for part in zip(*posteriors, strict=True))
            return acquisition_values(self._acquisition, mean, np.maximum(std, 1e-9), best)

        return acquisition

    def _fantasise(self, model: Any, x: Floats, y: Floats, pending: Floats) -> Any:
        """The model conditioned on the pending trials, with an output for each fantasy."""
        mean, covariance = model.predict(pending, return_cov=True)
        covariance += model.alpha * np.eye(len(pending))
        fantasies = self._rng.multivariate_normal(
            mean, covariance, _FANTASIES, check_valid="ignore"
        )
        outcomes = np.vstack([np.tile(y[:, None], _FANTASIES), fantasies.T])
        return clone(model).fit(np.vstack([x, pending]), outcomes)

    def _log_seconds(self, x: Floats, trials: Sequence[FrozenTrial]) -> Callable[[Floats], Any]:
        """The predicted log run time, up to a constant."""
        if not self._per_second:
            return lambda _: 0.0
        seconds = [
            t.user_attrs.get("seconds", t.duration and t.duration.total_seconds()) for t in trials
        ]
        logs = np.log(np.maximum(np.array([s or 0 for s in seconds], float), 1e-6))
        scale = logs.std() or 1
        models = self._time_chain.models(x, (logs - logs.mean()) / scale, self._draws)
        return lambda features: (
            scale * np.mean([model.predict(features) for model in models], axis=0)
        )


def standing_trials(study: Study) -> list[FrozenTrial]:
    """All but the failed trials whose settings were tried again."""
    trials = study.get_trials(deepcopy=False)
    return [
        trial
        for index, trial in enumerate(trials, 1)
        if trial.state is not TrialState.FAIL
        or all(t.params != trial.params for t in trials[index:])
    ]


def _maximise(
    objective: Callable[[Floats], Floats], best: Floats, rng: np.random.Generator
) -> Floats:
    """Random search, then local search at shrinking radii from the best points and incumbent."""
    samples = rng.random((_CANDIDATES, len(best)))
    starts = np.vstack([samples[np.argsort(-objective(samples))[:_STARTS]], best])
    for radius in _RADII:
        moves = rng.normal(0, radius, (len(starts), _NEIGHBOURS, len(best)))
        moves[:, 0] = 0
        near = np.clip(starts[:, None] + moves, 0, 1)
        values = objective(near.reshape(-1, len(best))).reshape(len(starts), -1)
        starts = near[np.arange(len(starts)), values.argmax(axis=1)]
    winner: Floats = starts[values.max(axis=1).argmax()]
    return winner
