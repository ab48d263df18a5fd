"""How many evaluations three samplers need to come within 0.01 of Branin-Hoo's minimum."""

import statistics
import sys

import numpy as np
import optuna

from slate_bench.tuning.sampler import BayesSampler

MINIMUM = 0.397887
LIMIT = 1000
SAMPLERS = {
    "slate-bench tune": BayesSampler,
    "Optuna's GPSampler": optuna.samplers.GPSampler,
    "Optuna's default": optuna.samplers.TPESampler,
}


def branin(trial):
    x, y = trial.suggest_float("x", -5, 10), trial.suggest_float("y", 0, 15)
    valley = y - 5.1 / (4 * np.pi**2) * x**2 + 5 / np.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def evaluations(sampler):
    study = optuna.create_study(sampler=sampler)

    def stop_when_close(study, trial):
        if trial.value <= MINIMUM + 0.01:
            study.stop()

    study.optimize(branin, n_trials=LIMIT, callbacks=[stop_when_close])
    return len(study.trials)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
    for name, sampler in SAMPLERS.items():
        counts = [evaluations(sampler(seed=seed)) for seed in seeds]
        mean, median = statistics.mean(counts), statistics.median(counts)
        print(f"{name}: mean {mean:.1f}, median {median}, most {max(counts)}", flush=True)
