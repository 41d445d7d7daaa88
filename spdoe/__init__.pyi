# Written by `make generated`. Edit the declarations, and not this file.

from typing import Any

from spdoe import design as design
from spdoe import estimators as estimators
from spdoe.commands.analyze.result import AnalyzeResult
from spdoe.commands.design.result import PlanResult
from spdoe.commands.diagnose.result import DiagnoseResult
from spdoe.commands.dynamic.result import DynamicResult
from spdoe.commands.dynamic.run import simulate_series as simulate_series
from spdoe.commands.screen.result import ScreenResult
from spdoe.commands.stress.result import StressResult
from spdoe.commands.tune.result import TuneResult
from spdoe.comparison.result import CompareResult
from spdoe.driver import load as load
from spdoe.errors import InputError as InputError
from spdoe.errors import SpdoeError as SpdoeError
from spdoe.errors import SpdoeWarning as SpdoeWarning
from spdoe.estimators.dynamic.splitter import LeaveOneCycleOut as LeaveOneCycleOut
from spdoe.estimators.dynamic.wrapper import CRAKE as CRAKE
from spdoe.estimators.dynamic.wrapper import DynamicClassifier as DynamicClassifier
from spdoe.estimators.scaled import ScaledClassifier as ScaledClassifier
from spdoe.estimators.search.cv import CCDSearchCV as CCDSearchCV
from spdoe.membership.beta import BetaScaler as BetaScaler
from spdoe.membership.measures import measure as measure
from spdoe.plotting import plot_confusion as plot_confusion
from spdoe.plotting import plot_influence as plot_influence
from spdoe.plotting import plot_reliability as plot_reliability
from spdoe.plotting import plot_simplex as plot_simplex

__version__: str
_COMMANDS: dict[str, str]

def stress(
    model: Any, table: Any = None, target: Any = None, classes: Any = None, *, out: Any = None,
    jobs: int | None = None, time_limit: float | None = None, retry_failed: bool = False,
    scheduler: Any = None, report: bool = True, pdf: bool = True, export: bool = False,
    title: Any = None, seed: int | None = None, measures: Any = None, threshold: Any = None,
    costs: Any = None, data: Any = None, sample: int | None = None,
    keep_predictions: float | None = None, matters_if: Any = None,
    breaking_points: bool | None = None, remedies: Any = None, save_model: Any = None,
    require: Any = None, paths_from: Any = None, classifiers: Any = None, against: Any = None,
    faults: Any = None, columns: Any = None, factors: Any = None, pairs: bool | None = None,
    worst: int | None = None, sheet: Any = None, separator: Any = None, decimal: Any = None,
    header_row: int | None = None, encoding: Any = None, na_values: Any = None, group: Any = None,
    file: Any = None, dataset: Any = None, test_file: Any = None, predictors: Any = None,
    drop: Any = None, categorical: Any = None, numeric: Any = None, new_values: Any = None,
    positive: Any = None, segments: Any = None, test_size: float | None = None, split: Any = None,
    time: Any = None,
) -> StressResult:
    """Find what breaks a model, in what share of the rows, and for which of them."""

def diagnose(
    model: Any, reference: Any, batch: Any, target: Any = None, classes: Any = None, *,
    out: Any = None, jobs: int | None = None, time_limit: float | None = None,
    retry_failed: bool = False, scheduler: Any = None, report: bool = True, pdf: bool = True,
    export: bool = False, title: Any = None, seed: int | None = None, measures: Any = None,
    threshold: Any = None, costs: Any = None, sample: int | None = None, matters_if: Any = None,
    by: Any = None, sheet: Any = None, separator: Any = None, decimal: Any = None,
    header_row: int | None = None, encoding: Any = None, na_values: Any = None, group: Any = None,
    predictors: Any = None, drop: Any = None, categorical: Any = None, numeric: Any = None,
    new_values: Any = None, positive: Any = None, split: Any = None, time: Any = None,
) -> DiagnoseResult:
    """Find which column of a batch is broken, and what that costs. The batch needs no labels."""

def screen(
    study: Any, *, out: Any = None, jobs: int | None = None, time_limit: float | None = None,
    retry_failed: bool = False, scheduler: Any = None, report: bool = True, pdf: bool = True,
    export: bool = False, title: Any = None, seed: int | None = None, measures: Any = None,
    threshold: Any = None, costs: Any = None, data: Any = None, sample: int | None = None,
    keep_predictions: float | None = None, matters_if: Any = None,
    breaking_points: bool | None = None, remedies: Any = None, save_model: Any = None,
    require: Any = None, paths_from: Any = None, replicates: Any = None, design: Any = None,
    factors: Any = None, fixed: Any = None, classifiers: Any = None, reference: Any = None,
    analysis: Any = None, reuse: Any = None, sheet: Any = None, separator: Any = None,
    decimal: Any = None, header_row: int | None = None, encoding: Any = None, na_values: Any = None,
    group: Any = None, file: Any = None, dataset: Any = None, test_file: Any = None,
    target: Any = None, predictors: Any = None, drop: Any = None, categorical: Any = None,
    numeric: Any = None, new_values: Any = None, positive: Any = None, segments: Any = None,
    simulate: Any = None, teacher: Any = None, bag: Any = None, tables: Any = None,
    test_size: float | None = None, split: Any = None, time: Any = None, leave_out: Any = None,
) -> ScreenResult | Any:
    """Find which data conditions hurt which classifier."""

def tune(
    study: Any, *, out: Any = None, jobs: int | None = None, time_limit: float | None = None,
    retry_failed: bool = False, scheduler: Any = None, report: bool = True, pdf: bool = True,
    export: bool = False, title: Any = None, seed: int | None = None, measures: Any = None,
    threshold: Any = None, costs: Any = None, data: Any = None, sample: int | None = None,
    keep_predictions: float | None = None, fixed: Any = None, classifier: Any = None,
    parameters: Any = None, strategy: Any = None, evaluations: int | None = None,
    batch: int | None = None, folds: int | None = None, sheet: Any = None, separator: Any = None,
    decimal: Any = None, header_row: int | None = None, encoding: Any = None, na_values: Any = None,
    group: Any = None, file: Any = None, dataset: Any = None, test_file: Any = None,
    target: Any = None, predictors: Any = None, drop: Any = None, categorical: Any = None,
    numeric: Any = None, new_values: Any = None, positive: Any = None, simulate: Any = None,
    teacher: Any = None, bag: Any = None, tables: Any = None, test_size: float | None = None,
    split: Any = None, time: Any = None, leave_out: Any = None,
) -> TuneResult | Any:
    """Tune a classifier's parameters by central-composite design."""

def compare(
    study: Any, target: Any = None, *, out: Any = None, jobs: int | None = None,
    time_limit: float | None = None, retry_failed: bool = False, scheduler: Any = None,
    report: bool = True, pdf: bool = True, export: bool = False, title: Any = None,
    seed: int | None = None, measures: Any = None, threshold: Any = None, costs: Any = None,
    data: Any = None, sample: int | None = None, keep_predictions: float | None = None,
    fixed: Any = None, classifiers: Any = None, dissimilarity: Any = None, resampling: Any = None,
    folds: int | None = None, repeats: int | None = None, stratified: bool | None = None,
    estimates: Any = None, nested: bool | None = None, bootstraps: int | None = None,
    curves: Any = None, regularize: Any = None, influence: Any = None, sheet: Any = None,
    separator: Any = None, decimal: Any = None, header_row: int | None = None, encoding: Any = None,
    na_values: Any = None, group: Any = None, file: Any = None, dataset: Any = None,
    test_file: Any = None, predictors: Any = None, drop: Any = None, categorical: Any = None,
    numeric: Any = None, new_values: Any = None, positive: Any = None, segments: Any = None,
    simulate: Any = None, teacher: Any = None, bag: Any = None, tables: Any = None,
    test_size: float | None = None, split: Any = None, time: Any = None, leave_out: Any = None,
) -> CompareResult | Any:
    """Rank classifiers on a table, and test which differences are real."""

def score(
    files: Any, target: Any, *, out: Any = None, jobs: int | None = None, report: bool = True,
    pdf: bool = True, export: bool = False, sheet: Any = None, separator: Any = None,
    decimal: Any = None, header_row: int | None = None, encoding: Any = None, na_values: Any = None,
    group: Any = None, positive: Any = None, segments: Any = None, kind: Any = None,
    prefix: Any = None, influence: Any = None, measures: Any = None, threshold: Any = None,
    costs: Any = None, seed: int | None = None,
) -> CompareResult:
    """Evaluate class probabilities or scores from other software."""

def plan(
    study: Any, *, out: Any = None, jobs: int | None = None, report: bool = True, pdf: bool = True,
    export: bool = False, title: Any = None, seed: int | None = None, factors: Any = None,
    responses: Any = None, design: Any = None, replicates: int | None = None,
    randomize: bool | None = None, block: Any = None, whole_plot: Any = None, mixture: Any = None,
    constraints: Any = None, analysis: Any = None, power: Any = None, augment: Any = None,
    data: Any = None, confirm: Any = None,
) -> PlanResult:
    """Plan any experiment, and write its randomised run sheet. The report says which effects the
    experiment can detect. A sheet that holds results is never overwritten."""

def analyze(
    study: Any, results: Any, *, out: Any = None, jobs: int | None = None, report: bool = True,
    pdf: bool = True, export: bool = False, title: Any = None, seed: int | None = None,
    factors: Any = None, responses: Any = None, design: Any = None, replicates: int | None = None,
    randomize: bool | None = None, block: Any = None, whole_plot: Any = None, mixture: Any = None,
    constraints: Any = None, analysis: Any = None, power: Any = None, augment: Any = None,
    data: Any = None, confirm: Any = None, sheet: Any = None, separator: Any = None,
    decimal: Any = None, header_row: int | None = None, encoding: Any = None, na_values: Any = None,
) -> AnalyzeResult:
    """Analyse an experiment's results, and find its best settings."""

def dynamic(
    study: Any, *, out: Any = None, jobs: int | None = None, time_limit: float | None = None,
    retry_failed: bool = False, scheduler: Any = None, report: bool = True, pdf: bool = True,
    export: bool = False, title: Any = None, seed: int | None = None, data: Any = None,
    simulate: Any = None, cycle: Any = None, classifiers: Any = None, scalings: Any = None,
    decoders: Any = None, priors: Any = None, start: Any = None, best_predictors: int | None = None,
    validation: Any = None, folds: int | None = None, split: Any = None, sheet: Any = None,
    separator: Any = None, decimal: Any = None, header_row: int | None = None, encoding: Any = None,
    na_values: Any = None, file: Any = None, target: Any = None, predictors: Any = None,
    drop: Any = None, categorical: Any = None, numeric: Any = None, time: Any = None,
    sequence: Any = None,
) -> DynamicResult:
    """Classify a time series of states, and test if the past helps."""
