"""Other ways to search. Each returns the parameters that it tried, in order."""

from itertools import product

import numpy as np


def random_search(problem, budget, seed):
    shares = np.random.default_rng(seed).random((budget, len(problem.box)))
    return [_at(problem, row) for row in shares]


def grid_search(problem, budget, seed):
    """The finest grid within the budget, from edge to edge; earlier parameters get spare levels."""
    levels = np.ones(len(problem.box), dtype=int)
    while levels.prod() // levels.min() * (levels.min() + 1) <= budget:
        levels[levels.argmin()] += 1
    axes = [np.linspace(0, 1, count) if count > 1 else [0.5] for count in levels]
    return [_at(problem, row) for row in product(*axes)]


def tpe(problem, budget, seed):
    return _optuna("TPESampler", problem, budget, seed)


def gaussian_process(problem, budget, seed):
    return _optuna("GPSampler", problem, budget, seed)


def _optuna(sampler, problem, budget, seed):
    """Run one of Optuna's samplers with its defaults."""
    import optuna

    def objective(trial):
        for name, span in problem.box.items():
            suggest = trial.suggest_int if span.whole else trial.suggest_float
            suggest(name, span.low, span.high, log=True)
        return problem.error(trial.params)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    study.optimize(objective, budget)
    return [trial.params for trial in study.trials]


def _at(problem, shares):
    return {name: span.at(s) for (name, span), s in zip(problem.box.items(), shares, strict=True)}
