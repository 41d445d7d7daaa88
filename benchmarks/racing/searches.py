"""Each search of one problem. It returns its winner's parameters and its CPU seconds."""

import warnings
from time import process_time

import numpy as np
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV
from threadpoolctl import threadpool_limits

import spdoe
from benchmarks.racing.problems import Problem

#: With each of these counts, successive halving ends with two or three candidates on all rows.
CANDIDATES = (18, 26, 54, 80, 162, 242)


def ccd(problem, strategy):
    return _timed(
        spdoe.CCDSearchCV(problem.estimator, problem.box, n_iter=25, strategy=strategy), problem
    )


def halving(problem, candidates):
    search = HalvingRandomSearchCV(
        problem.estimator, problem.box, n_candidates=candidates, min_resources="exhaust"
    )
    return _timed(search.set_params(return_train_score=False), problem)


def _timed(search, problem):
    start = process_time()
    search.set_params(cv=problem.cv, refit=False, random_state=problem.seed)
    return search.fit(problem.X, problem.y).best_params_, process_time() - start


def hyperband(problem, seconds, folds):
    """Run Optuna's TPE with a Hyperband pruner on a ninth, a third and all of the training rows.

    The trial that is running when the time is up may finish, and at least one is run.
    """
    import optuna

    X, y, splits = problem.X, problem.y, list(problem.cv.split(problem.X, problem.y))[:folds]

    def objective(trial):
        params = {
            name: values[trial.suggest_int(name, 0, len(values) - 1)]
            if isinstance(values, list)
            else trial.suggest_float(name, *values.support(), log=True)
            for name, values in problem.box.items()
        }
        trial.set_user_attr("params", params)
        model = clone(problem.estimator).set_params(**params)
        for ninths in (1, 3, 9):
            # The rows are in random order, so the first ones are a sample.
            parts = ((train[: len(train) * ninths // 9], test) for train, test in splits)
            score = np.mean([model.fit(X[a], y[a]).score(X[b], y[b]) for a, b in parts])
            trial.report(score, ninths)
            if ninths < 9 and trial.should_prune():
                raise optuna.TrialPruned
        return score

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        study_name="racing",  # it deals the trials into Hyperband's brackets
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=problem.seed),
        pruner=optuna.pruners.HyperbandPruner(1, 9, 3),
    )
    start = process_time()
    study.optimize(objective, 1)
    while process_time() - start < seconds:
        study.optimize(objective, 1)
    return study.best_trial.user_attrs["params"], process_time() - start


def run(case, search, *arguments):
    """Return which held-out rows the search's winner classifies rightly, and the seconds."""
    problem = Problem(*case)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        params, seconds = globals()[search](problem, *arguments)
        return problem.held_out(params), seconds


def grid(case):
    with threadpool_limits(1):
        return list(Problem(*case).held_out_on_grid())
