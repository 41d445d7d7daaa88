"""Central-composite search with the interface of scikit-learn's RandomizedSearchCV."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, ParameterSampler, check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from spdoe.errors import SpdoeWarning
from spdoe.estimators.machine import forget_distances
from spdoe.estimators.search.racing import Race, Stage, share_of
from spdoe.estimators.search.space import Space, drawn_from, listed, thinned
from spdoe.estimators.search.strategy import Search


def require_failed_fits(error: ValueError, error_score: Any) -> None:
    """Re-raise the error, unless it only says that every fit of a batch failed."""
    if error_score == "raise" or "fits failed" not in str(error):
        raise error


class Heats:
    """Runs the early stages of a race, each on part of one fold.

    `BaseSearchCV` needs the same number of folds for every point, so these points are run by a
    separate `GridSearchCV`.
    """

    def __init__(
        self, search: Any, X: Any, y: Any, params: dict[str, Any], splits: Sequence[Any]
    ) -> None:
        self._search, self._data = search, (X, y)
        self._params = {name: value for name, value in params.items() if name != "groups"}
        everything = np.arange(X.shape[0] if hasattr(X, "shape") else len(X))
        self._splits = [(everything[train], everything[test]) for train, test in splits]
        self.fold_rows = [len(train) for train, _ in self._splits]
        self._classes = np.zeros_like(everything)
        if is_classifier(search.estimator) and np.ndim(y) == 1:
            self._classes = np.unique(y, return_inverse=True)[1]
        self._seed = check_random_state(search.random_state or 0).randint(2**31 - 1)
        keys = "params", "n_resources", "split", "test_score"
        self.results: dict[str, list[Any]] = {key: [] for key in keys}

    def scores(self, batch: Sequence[dict[str, Any]], stage: Stage) -> np.ndarray:
        """Return each point's score, or NaN if its fit failed."""
        search, rng = self._search, np.random.default_rng(self._seed)
        train, test = self._splits[stage.fold or 0]
        train = share_of(train, self._classes[train], stage.share, rng)
        grid = GridSearchCV(
            search.estimator, [{name: [value] for name, value in p.items()} for p in batch],
            scoring=search.scoring, n_jobs=search.n_jobs, refit=False, cv=[(train, test)],
            verbose=search.verbose, pre_dispatch=search.pre_dispatch,
            error_score="raise" if search.error_score == "raise" else np.nan,
        )  # fmt: skip
        try:
            results = grid.fit(*self._data, **self._params).cv_results_
        except ValueError as error:
            require_failed_fits(error, search.error_score)
            scores = np.full(len(batch), np.nan)
        else:
            first = next(key for key in results if key.startswith("mean_test_"))
            scores = results.get(f"mean_test_{search.refit}", results[first])
        for params, score in zip(batch, scores, strict=True):
            row = params, len(train), stage.fold, float(score)
            for column, value in zip(self.results.values(), row, strict=True):
                column.append(value)
        return scores


Params = dict[str, Any]


class CCDSearchCV(BaseSearchCV):
    """Tune a few parameters, starting from a central-composite plan.

    It takes the arguments of `sklearn.model_selection.RandomizedSearchCV`, and has its attributes
    and methods. Every point sees the same folds, and none is evaluated twice.

    Parameters
    ----------
    estimator : estimator
        The estimator to tune.
    param_distributions : dict or list of dict
        For each parameter a scipy distribution or a list. A distribution gives the range and the
        scale: ``loguniform`` is searched on a log scale. An unbounded one is cut at its 1% and 99%
        quantiles. A list of numbers is sorted; any other list holds categories, and of more than
        100 only ``n_iter`` are drawn. The dicts of a list share the budget equally, and are
        searched separately, so a point in two of them may run twice.
    n_iter : int, default=10
        The number of points. There are fewer if the lists have fewer combinations, or with
        ``strategy="one-shot"`` if its plan is smaller. A race tries this many in its first stage.
    strategy : {"sequential", "racing", "one-shot"}, default="sequential"
        After the plan, ``"sequential"`` runs one point at a time, each where the scores so far
        promise most. ``"racing"`` is for large tables: it searches on a ninth of one fold's rows,
        then on a third, then on all, and gives all folds only to two finalists. ``"one-shot"`` fits
        a quadratic and runs its optimum on the box.
    batch : int, optional
        The number of points that are proposed at a time after the plan: by default 1, and 2 in a
        race. The points depend on this number, and never on ``n_jobs``.
    scoring, refit : see RandomizedSearchCV
        Of several metrics, the search follows the one that ``refit`` names, or else the first.
    n_jobs : int, optional
        The number of parallel jobs. The plan's fits run in parallel, and so do those of each batch.
    random_state : int or RandomState, optional
        The seed for drawing candidate points. The default is a fixed seed.
    error_score : number or "raise", default=nan
        The score of a fit that fails. The search keeps away from such points.
    cv, verbose, pre_dispatch, return_train_score : see RandomizedSearchCV

    Attributes
    ----------
    race_results_ : dict of lists
        Only after a race, whose ``cv_results_`` holds just the finalists. For each earlier
        evaluation it has the ``params``, the training rows (``n_resources``), the ``split`` and
        the ``test_score``. Scores from different stages cannot be compared.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> box = {"C": loguniform(0.1, 100), "gamma": loguniform(0.01, 1)}
    >>> search = CCDSearchCV(SVC(), box, n_iter=15).fit(*load_iris(return_X_y=True))
    >>> bool(search.best_score_ > 0.97)
    True
    """

    cv: Any
    race_results_: dict[str, list[Any]]
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSearchCV._parameter_constraints,
        "param_distributions": [dict, list],
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "strategy": [StrOptions({"sequential", "racing", "one-shot"})],
        "batch": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Params | list[Params],
        *,
        n_iter: int = 10,
        strategy: str = "sequential",
        batch: int | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[..., int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.strategy = strategy
        self.batch = batch
        self.random_state = random_state
        super().__init__(
            estimator, scoring=scoring, n_jobs=n_jobs, refit=refit, cv=cv, verbose=verbose,
            pre_dispatch=pre_dispatch, error_score=error_score,
            return_train_score=return_train_score,
        )  # fmt: skip

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search.

        Parameters
        ----------
        X : array or DataFrame
            The training rows.
        y : array, optional
            Their targets.
        **params
            Passed to the estimator, the scorer and the splitter.

        Returns
        -------
        self
        """
        self._arguments = X, y, params
        if hasattr(self, "race_results_"):
            del self.race_results_
        given = self.cv
        if isinstance(given, Iterator):
            # A generator yields its folds once, and both scikit-learn and `_run_search` read them.
            self.cv = list(given)
        try:
            return super().fit(X, y, **params)
        finally:
            self.cv = given
            del self._arguments
            forget_distances()

    def _run_search(self, evaluate_candidates: Callable[..., Any]) -> None:
        X, y, params = self._arguments
        classifies, tried = is_classifier(self.estimator), _Tried()
        folds = _SameFolds(check_cv(self.cv, y, classifier=classifies))
        heats = None
        if self.strategy == "racing":
            heats = Heats(self, X, y, params, folds.split(X, y, params.get("groups")))
            self.race_results_ = heats.results
        for search in self._searches(heats):
            while len(points := search.ask()):
                batch = [search.space.params(point) for point in points]
                if heats and isinstance(search, Race) and search.stage.fold is not None:
                    search.tell(points, -heats.scores(batch, search.stage))
                    continue
                try:
                    tried.add(batch, evaluate_candidates(batch, cv=folds))
                except ValueError as error:
                    require_failed_fits(error, self.error_score)
                    tried.add_failed(batch, error)
                search.tell(points, -tried.latest(len(batch), self.refit))
        tried.finish(super()._format_results, self.error_score)

    def _format_results(self, params: Any, splits: int, out: Any, more: Any = None) -> Params:
        """Return the raw scores in a dict that `_Tried.finish` later makes ``cv_results_``."""
        return {"out": out}

    def _searches(self, heats: Heats | None) -> Iterator[Search | Race]:
        ParameterSampler(self.param_distributions, self.n_iter)  # for its checks and messages
        given = self.param_distributions
        rng = check_random_state(0 if self.random_state is None else self.random_state)
        spaces = [
            _space(box, self.n_iter, rng)
            for box in ([given] if isinstance(given, Mapping) else given)
        ]
        if (size := sum(space.size for space in spaces)) < self.n_iter:
            message = f"There are only {size} combinations, fewer than n_iter={self.n_iter}."
            warnings.warn(message, SpdoeWarning, stacklevel=5)
        left = self.n_iter
        # The smallest spaces go first, so that the budget they cannot use is left for the others.
        for done, space in enumerate(sorted(spaces, key=lambda space: space.size)):
            if budget := -(-left // (len(spaces) - done)):
                seed = rng.randint(2**31 - 1)
                if heats:
                    yield (race := Race(space, budget, seed, self.batch, heats.fold_rows))
                    left -= race.stages[0].points
                else:
                    yield (search := Search(space, self.strategy, budget, seed, self.batch))
                    left -= len(search.points)


def _space(box: Params, budget: int, rng: np.random.RandomState) -> Space:
    for name, values in box.items():
        if not hasattr(values, "rvs") and (isinstance(values, str) or len(values) == 0):
            raise ValueError(f"The parameter {name!r} needs a distribution or a list of values.")
    dimensions = [
        drawn_from(k, v, rng) if hasattr(v, "rvs") else listed(k, v) for k, v in box.items()
    ]
    return Space([thinned(dimension, budget, rng) for dimension in dimensions])


class _SameFolds:
    """Caches the splits, since a shuffling splitter would give each batch different folds."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._splits: list[Any] | None = None

    def split(self, *data: Any, **metadata: Any) -> list[Any]:
        if self._splits is None:
            self._splits = list(self._splitter.split(*data, **metadata))
        return self._splits


class _Tried:
    """The points tried, each with scikit-learn's records of its fits (None if its batch failed)."""

    def __init__(self) -> None:
        self._params: list[Params] = []
        self._points: list[list[Params] | None] = []
        self._results: Params | None = None
        self._failures: list[ValueError] = []

    def add(self, batch: Sequence[Params], results: Params) -> None:
        """Record a batch. ``results`` has the fits of all successful batches, this one last."""
        earlier, fits = sum(point is not None for point in self._points), results["out"]
        splits = len(fits) // (earlier + len(batch))
        self._params += batch
        self._points += [
            fits[at : at + splits] for at in range(earlier * splits, len(fits), splits)
        ]
        self._results = results

    def add_failed(self, batch: Sequence[Params], error: ValueError) -> None:
        self._params += batch
        self._points += [None] * len(batch)
        self._failures.append(error)

    def latest(self, count: int, metric: Any) -> np.ndarray:
        """Return the mean scores of the last ``count`` points, NaN where a fit failed."""

        def score(fit: Params) -> float:
            if fit["fit_error"]:
                return np.nan
            scores = fit["test_scores"]
            return (
                scores.get(metric, next(iter(scores.values())))
                if isinstance(scores, dict)
                else scores
            )

        latest = self._points[-count:]
        return np.array([np.mean(list(map(score, fits))) if fits else np.nan for fits in latest])

    def finish(self, format_results: Callable[..., Params], error_score: Any) -> None:
        if self._results is None:
            raise self._failures[0]
        splits = len(next(filter(None, self._points)))
        fits = [fit for point in self._points for fit in point or [{}] * splits]
        if self._failures:
            warnings.warn(
                f"{fits.count({})} fits failed, and score {error_score}. The first were "
                f"these: {self._failures[0]}",
                FitFailedWarning,
                stacklevel=5,
            )
        like = next(fit for fit in fits if fit and not fit["fit_error"])
        failed = like | {"fit_time": 0.0, "score_time": 0.0}
        for key in like.keys() & {"test_scores", "train_scores"}:
            several = isinstance(like[key], dict)
            failed[key] = dict.fromkeys(like[key], error_score) if several else error_score
        self._results.clear()
        self._results |= format_results(self._params, splits, [fit or failed for fit in fits])
