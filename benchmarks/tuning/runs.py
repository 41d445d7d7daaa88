"""One search on one problem."""

import numpy as np
from scipy.stats import loguniform
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

import spdoe
from benchmarks.tuning import peers
from benchmarks.tuning.problems import PROBLEMS

SEEDS, BUDGETS = range(8), (15, 25, 50)
#: These do not plan for their budget, so one long run gives every shorter one. TPE's goes on, to
#: show how many evaluations it needs to catch up.
OPEN_ENDED = {"random": peers.random_search, "TPE": peers.tpe, "GP": peers.gaussian_process}
TPE_TRIALS = {"thesis": 100, "wide": 100, "boosting": 50}


class Point(BaseEstimator):
    """Carries parameters from CCDSearchCV to the problem, which has the folds."""

    def set_params(self, **params):
        self.params = params
        return self

    def fit(self, X, y=None):
        return self


def ccd(problem, budget, seed):
    # Whole numbers on a log scale have no scipy distribution; a list does the same.
    box = {
        name: sorted({span.at(share) for share in np.linspace(0, 1, 13)})
        if span.whole
        else loguniform(span.low, span.high)
        for name, span in problem.box.items()
    }
    search = spdoe.CCDSearchCV(
        Point(), box, n_iter=budget, cv=[([0], [0])], refit=False, random_state=seed,
        scoring=lambda point, X, y=None: -problem.error(point.params),
    )  # fmt: skip
    return search.fit([[0]]).cv_results_["params"]


def run(kind, table, seed, method):
    """Return, by budget, the lowest error found and that point's error on the held-out rows."""
    problem = PROBLEMS[kind](table, seed)
    with threadpool_limits(1):
        if method in OPEN_ENDED:
            most = TPE_TRIALS[kind] if method == "TPE" else max(BUDGETS)
            tried = OPEN_ENDED[method](problem, most, seed)
            runs = {budget: tried[:budget] for budget in range(1, most + 1)}
        else:
            search = peers.grid_search if method == "grid" else ccd
            runs = {budget: search(problem, budget, seed) for budget in BUDGETS}
        best = {budget: min(points, key=problem.error) for budget, points in runs.items()}
        return [
            (
                table,
                seed,
                method,
                n,
                problem.error(p),
                problem.held_out(p) if n in BUDGETS else None,
            )
            for n, p in best.items()
        ]
