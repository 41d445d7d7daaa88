"""One response's model, with its checks."""

from functools import cached_property

import numpy as np
from scipy.special import nctdtrit

from spdoe.analysis import blends, checks, selection
from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.regression import Regression, Source
from spdoe.design.coding import Coding
from spdoe.design.terms import Term
from spdoe.experiments.study import Experiment, Response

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
        self.reduced = selection.reduced(self.whole)
        self.model = model = self.reduced if experiment.reduce else self.whole

        # Most checks assume a single normal error term, which rules out counts and split plots.
        plain = type(model) is Regression
        self.pure_error = checks.pure_error(model) if plain else Source(0.0, 0)
        self.lack_of_fit = checks.lack_of_fit(model) if plain else None
        self.drift = checks.drift(model, self.order) if plain and not response.drifts else None
        self.box_cox = checks.box_cox(model, self.observed) if plain else None
        self.curvature, self.influence = checks.curvature(model), checks.influence(model)
        self.omitted = selection.omitted(model)
        coding, coded = model.coding, model.coded
        #: The aliases of the nominal settings. If the model can only be estimated because the
        #: actual settings deviate from those, the aliases of the actual settings.
        self.aliases: dict[Term, dict[Term, float]] = coding.aliases(
            coded if coding.fault(model.meant, model.terms) else model.meant, model.terms
        )
        self.search = (
            selection.search(model) if plain and _needs_model_search(coding, model.meant) else None
        )

    @property
    def name(self) -> str:
        return self.response.name

    @cached_property
    def coefficients(self) -> dict[Term, Estimate]:
        """The coefficients to report: in coded units or, for a mixture, in Scheffé's form."""
        return (
            blends.scheffe(self.model) if self.model.coding.components else self.model.coefficients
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
        or len(coding.factors) > selection.MOST_FACTORS
        or len(meant) > selection.MOST_RUNS
    ):
        return False
    return bool(coding.fault(meant, selection.supported(coding, meant, "interactions")))
