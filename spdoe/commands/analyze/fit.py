"""Choose each response's model, by the plan file and by what the runs show, and fit it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import nctdtrit

from spdoe.analysis import checks, shape
from spdoe.analysis.checks import by_likeliest_names, curvature, drift, kind_of_count, omitted
from spdoe.analysis.counts import differs_if_counted
from spdoe.analysis.desirability import Goal
from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.regression import Regression, Source
from spdoe.design.coding import Coding
from spdoe.design.terms import Term
from spdoe.errors import InputError
from spdoe.experiments.plan_file import (
    PlanFile,
    check_extent,
    default_terms,
    fitted_terms,
    means_curvature,
)
from spdoe.experiments.spec import ResponseBlock
from spdoe.experiments.study import Choice, Experiment, Plots, Response, runs_with
from spdoe.inputs.sheet import Sheet
from spdoe.inputs.table.cells import truncate_list

#: A drift is fitted if it is significant at this level. Adding to a listed model takes more.
_DRIFT_LEVEL, _LISTED_DRIFT_LEVEL = 0.01, 0.001
#: With fewer events per coefficient than this, the deviance finds too many effects.
_FEW_EVENTS = 10


@dataclass(frozen=True)
class Runs:
    """The runs to fit: a sheet with its plan file, its column of blocks and its whole plots."""

    file: PlanFile
    sheet: Sheet
    block: str
    plots: Plots | None = None


def model_of(found: Runs, response: Response) -> Regression:
    return response.fitted_to(
        found.sheet, found.file.factors, found.block, found.file.space, found.plots
    )


def first_model(found: Runs, name: str, trials: np.ndarray | None) -> Response:
    """Return the response as the plan file describes it, or refuse it."""
    file, sheet = found.file, found.sheet
    spec, block = file.spec, file.spec.responses[name]
    used, coding, coded = runs_with(sheet, name, file.factors, found.block, file.space)
    y = sheet.values(name)[used] / (1 if trials is None else trials[used])
    if not 1e-12 * np.abs(y).max() < np.ptp(y) < 1e100:
        raise InputError(
            f"{sheet.name}: '{name}' is {y[0]:g} in every run that has it, so there is nothing to "
            "explain. Check the column, or take it out of responses."
            if np.ptp(y) < 1e100
            else f"{sheet.name}: '{name}' passes the limit of 1e100. Change its unit."
        )
    if block.transform != 1 and (wrong := (y <= 0 if block.transform <= 0 else y < 0)).any():
        raise file.document.error(
            ["responses", name, "transform"],
            f"needs positive values, but row {sheet.rows[used[wrong.argmax()]]} has "
            f"{y[wrong.argmax()]:g}. Remove the transform.",
        )
    for factor, column in zip(file.factors, coded.T, strict=False):
        absent = (
            [] if factor.numeric else [x for x in factor.levels if factor.code(x) not in column]
        )
        if absent or not np.ptp(column):
            cause = f"the level '{absent[0]}'" if absent else "a second setting"
            message = (
                f"no run with a result for '{name}' has {cause}. Enter more results, or take "
                f"that level or response out of the plan."
            )
            raise file.document.error(["factors", factor.name], message)
    model = block.model or spec.analysis.model
    place = ("responses", name) if block.model else ("analysis", "model") if model else ("factors",)
    with file.document.at(*place):
        check_extent(coding, len(used))
        try:
            terms = fitted_terms(model or "linear", coding, coded, split=bool(found.plots))
        except InputError as error:
            raise InputError(f"for '{name}', {error}") from None
    response = Response(
        name,
        block.unit,
        tuple(terms if model else default_terms(spec, coding, coded)),
        model if isinstance(model, str) else "listed" if model else "default",
        block.transform,
        _goal(block, y),
        None in (block.low, block.high),
        block.family,
        None if trials is None else tuple(trials[used].tolist()),
        block.dispersion,
    )
    if isinstance(model, list):
        return replace(response, curved=any(means_curvature(text, coding) for text in model))
    first = Regression(coding, coded, response.terms, response.transformed(y))
    return replace(response, terms=tuple(by_likeliest_names(first)))


def final_model(found: Runs, response: Response) -> tuple[Response, list[Choice]]:
    """Add to a response what its results show and the plan file leaves open."""
    choices = []
    for step in (_family, _few_events, _curvature, _drift, _curvature, _omitted):
        if change := step(found, response, model_of(found, response)):
            response, kind, text = change
            choices += [Choice(kind, text)] if text else []
    return response, choices


#: A response with one more choice made, the kind of that choice, and any line that reports it.
_Change = tuple[Response, str, str] | None


def _family(found: Runs, response: Response, model: Regression) -> _Change:
    """Leave the normal family for results of 0 or 1, and refuse it where it may mislead."""
    name, y, goal = response.name, model.y, response.goal
    if response.family or response.power != 1:
        return None
    kind, keep = kind_of_count(y), "“family: normal” fits it as a measurement."
    if found.plots:
        text = (
            f"{name} is always 0 or 1, and a split plot has no logistic model, so its chance is "
            f"fitted by a linear one, with predictions cut to 0 to 1. {keep}"
        )
        return (replace(response, chance=True), "family", text) if kind == "binary" else None
    if kind == "binary":
        goal = goal and replace(goal, low=max(goal.low, 0), high=min(goal.high, 1))
        if goal and not goal.low < goal.high:
            raise found.file.document.error(
                ["responses", name], "is always 0 or 1. Give its limits as shares, from 0 to 1."
            )
        chance = replace(response, family="binomial", trials=(1.0,) * len(y), goal=goal)
        text = f"{name} is always 0 or 1, so its chance is fitted by logistic regression. {keep}"
        return chance, "family", text
    testable = model.errors == "residuals" and model.residual.df >= 3
    if kind == "count":
        if testable and differs_if_counted(model):
            raise found.file.document.error(
                ["responses", name],
                "has only small whole numbers, and the answer depends on what they are. For a "
                "score or a measurement, add family: normal. For a count of events, add family: "
                "poisson. For successes out of a number, add family: binomial and trials.",
            )
        text = (
            f"{name} has only small whole numbers, and is fitted as a score or a measurement. For "
            "a count, add “family: poisson”, or “family: binomial” and “trials”."
        )
        return response, "family", text
    beyond = np.abs(model.fitted - 0.5).max() > 0.5 + model.noise[0] / 2
    if testable and kind == "proportion" and beyond:
        raise found.file.document.error(
            ["responses", name],
            "lies between 0 and 1, but a normal model of it predicts values outside. If it is a "
            "share of trials, add family: binomial and trials. If it is a measurement, add "
            "transform: log, or family: normal.",
        )
    return None


def _few_events(found: Runs, response: Response, model: Regression) -> _Change:
    """With few events, test cautiously, and keep a default model's higher terms only if clear."""
    if not response.counted:
        return None
    y, trials = model.y, response.trials
    if (min(y @ trials, (1 - y) @ trials) if trials else y.sum()) >= _FEW_EVENTS * model.fit.rank:
        return None
    response = replace(response, few_events=True)
    linear = tuple(term for term in response.terms if len(term) == 1)
    higher, model = set(response.terms) - set(linear), model_of(found, response)
    if response.model != "default" or any(model.tests[t].p < LEVEL / len(higher) for t in higher):
        return response, "", ""
    text = (
        f"{response.name} has few events, and no interaction or square is clear, so its model has "
        "only main effects. “model” under analysis sets the terms."
    )
    return replace(response, terms=linear), "terms", text if higher else ""


def _curvature(found: Runs, response: Response, model: Regression) -> _Change:
    if response.model == "listed":
        return None
    bend = curvature(model)
    return replace(response, curved=bool(bend and bend.test.p < LEVEL)), "", ""


def _drift(found: Runs, response: Response, model: Regression) -> _Change:
    wanted = found.file.spec.analysis.drift
    test = None if wanted is False else drift(model, response.order_in(found.sheet))
    if wanted is True:
        if not test:
            raise found.file.document.error(
                ["analysis", "drift"],
                f"needs a number in the column run_order for every run, and 3 runs more than the "
                f"model of '{response.name}' has coefficients. Add them, or remove the key.",
            )
        return replace(response, drifts=True), "", ""
    level = _LISTED_DRIFT_LEVEL if response.model == "listed" else _DRIFT_LEVEL
    if response.few_events or not (test and test.p < level):
        return None
    text = (
        f"{response.fitted_name} drifts by {test.value:+.3g} from the first run to the last, so "
        "the model has a term for that, and predicts for the middle of the experiment. "
        "“drift: false” under analysis leaves it out."
    )
    return replace(response, drifts=True), "drift", text


def _omitted(found: Runs, response: Response, model: Regression) -> _Change:
    """Add the terms that stand out to a default model, if the runs can tell which they are."""
    if response.model != "default" or model.errors != "residuals" or model.coding.components:
        return None
    coding, meant = model.coding, model.meant
    added = [term for term in omitted(model) if len(set(term)) == len(term)]
    terms = (*response.terms, *added)
    if not added or coding.size(terms) >= len(meant) or coding.fault(meant, terms):
        return None
    aliases = coding.aliases(meant, terms)
    if any(abs(w) > 0.5 for term in added for w in aliases[term].values()):
        return None
    text = (
        f"The model of {response.name} also has {truncate_list(map(coding.spell, added))}, which "
        "stands out among the terms that the default leaves out. “model” under analysis sets the "
        "terms."
    )
    return replace(response, terms=terms), "terms", text


def _goal(block: ResponseBlock, y: np.ndarray) -> Goal | None:
    """Return the response's goal, filling in any limit that the plan file leaves out.

    A missing limit is the lowest or highest result. If that would not lie beyond the stated limits
    and target, it is put one range of the results beyond them.
    """
    if block.direction is None:
        return None
    stated = [x for x in (block.low, block.target, block.high) if x is not None]
    low, high, span = float(y.min()), float(y.max()), float(np.ptp(y))
    if stated:
        low = low if low < stated[0] else stated[0] - span
        high = high if high > stated[-1] else stated[-1] + span
    ideal = {"maximize": block.high, "minimize": block.low}.get(block.direction, block.target)
    return Goal(
        block.direction,
        low if block.low is None else block.low,
        high if block.high is None else block.high,
        block.target,
        block.weight,
        block.importance,
        capped=ideal is not None,
    )


#: A smaller optimism than this, in standard errors, moves the intervals but not the prediction.
_NOTABLE_OPTIMISM = 0.5


class Fitted:
    """The model fitted to one response, with its diagnostics."""

    def __init__(self, experiment: Experiment, response: Response) -> None:
        sheet, self.response = experiment.sheet, response
        #: Positions in the sheet of the runs with a result.
        self.used = np.flatnonzero(~np.isnan(sheet.values(response.name)))
        self.rows = [sheet.rows[i] for i in self.used]
        self.observed = response.observed(sheet.values(response.name))
        self.order = response.order_in(sheet)
        self.whole = response.fitted_to(
            sheet, experiment.factors, experiment.block, experiment.space, experiment.plots
        )
        self.reduced = checks.reduced(self.whole)
        self.model = model = self.reduced if experiment.reduce else self.whole

        # Most checks assume a single normal error term, which rules out counts and split plots.
        plain = type(model) is Regression
        self.pure_error = checks.pure_error(model) if plain else Source(0.0, 0)
        self.lack_of_fit = checks.lack_of_fit(model) if plain else None
        self.drift = checks.drift(model, self.order) if plain and not response.drifts else None
        self.box_cox = checks.box_cox(model, self.observed) if plain else None
        self.curvature, self.influence = checks.curvature(model), checks.influence(model)
        self.omitted = checks.omitted(model)
        coding, coded = model.coding, model.coded
        #: The aliases of the nominal settings. If the model can only be estimated because the
        #: actual settings deviate from those, the aliases of the actual settings.
        self.aliases: dict[Term, dict[Term, float]] = coding.aliases(
            coded if coding.fault(model.meant, model.terms) else model.meant, model.terms
        )
        self.search = (
            checks.search(model) if plain and _needs_model_search(coding, model.meant) else None
        )

    @property
    def name(self) -> str:
        return self.response.name

    @cached_property
    def coefficients(self) -> dict[Term, Estimate]:
        """The coefficients to report: in coded units or, for a mixture, in Scheffé's form."""
        return (
            shape.scheffe(self.model) if self.model.coding.components else self.model.coefficients
        )

    def mean(self, coded: np.ndarray) -> np.ndarray:
        """Return the fitted surface in the response's own units, without any term for curvature."""
        return self.response.original(self.model.expected(self.model.mean(coded)))

    def placed(self, coded: np.ndarray) -> np.ndarray:
        """Add to settings the indicator of the centre, if the model has a term for it."""
        coding = self.model.coding
        if not coding.curvature:
            return coded
        meant = np.vstack([coding.nominal(point[None]) for point in coded])
        averaged = np.full((len(coded), len(coding.block_terms) - 1), np.nan)
        centre = checks.at_centre(coding, self.model.meant, meant)
        assert centre is not None
        return np.column_stack([coded, averaged, centre])

    def predict(self, coded: np.ndarray, *, flat: bool = False) -> np.ndarray:
        """Return the columns of `Regression.predict`, in the response's own units.

        A curvature term is added at centre points, unless ``flat`` is true.
        """
        return self.response.original(self.model.predict(coded if flat else self.placed(coded)))

    def predict_chosen(self, point: np.ndarray, optimism: float) -> np.ndarray:
        """Predict at settings whose choice adds ``optimism`` standard errors to the prediction.

        The intervals are those of the whole model, since a reduced one hides the noise in its
        choice of terms. Their cautious end is that of a noncentral t distribution. Their hopeful
        end moves much less, because terms that are not significant may still be real.
        """
        placed = self.placed(point[None])
        (se,), (df,) = self.whole.spread(self.whole.rows(placed))
        far, usual = nctdtrit(min(df, 1e4), [abs(optimism), 0], 1 - LEVEL / 2)
        shifts = np.nan_to_num(se * np.array([np.sign(optimism) * (far - usual), optimism / 3]))
        rows = [self.whole.predict(placed, less)[0] for less in shifts]
        if self.model.terms == self.whole.terms:
            # With few events the standard error is too rough to move the prediction by.
            moves = abs(optimism) >= _NOTABLE_OPTIMISM and se > 0 and not self.response.few_events
            mean = self.whole.predict(placed, optimism * se if moves else 0)[0, 0]
        else:
            rows.append(self.model.predict(placed)[0])
            mean = rows[-1][0]
        low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
        return self.response.original(np.array([mean, low[1], high[2], low[3], high[4]]))


def _needs_model_search(coding: Coding, meant: np.ndarray) -> bool:
    """Tell whether the two-factor interactions are partly aliased, so that not all can be fitted.

    The answer is False for a mixture, and for an experiment too large for the model search.
    """
    if (
        coding.components
        or len(coding.factors) > checks.MOST_FACTORS
        or len(meant) > checks.MOST_RUNS
    ):
        return False
    return bool(coding.fault(meant, checks.supported(coding, meant, "interactions")))
