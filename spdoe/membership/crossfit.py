"""Measure memberships under each scaling, with what each part of the rows adds to the result."""

from dataclasses import dataclass

import numpy as np

from spdoe.membership.beta import BetaScaler
from spdoe.membership.measures import by_row
from spdoe.membership.scalings import Scale, beta, dirichlet

SCALINGS = RAW, BETA, BETA_CROSSFIT, DIRICHLET = (
    "none", "beta", "beta-crossfit", "dirichlet-crossfit",
)  # fmt: skip
#: Dirichlet scaling learns from at most so many rows, and so many show how a scaling has changed.
_SAMPLED_ROWS, _SAMPLED_CELLS = 20_000, 2_000_000
_BINS, _LEAST_IN_A_BIN = 10, 10


@dataclass(frozen=True)
class Measured:
    #: A number for each measure.
    values: np.ndarray
    #: A row for each measure and a column for each part. They scatter around the values as would
    #: the measures of independent samples of that size.
    draws: np.ndarray
    #: What `reliability` returns.
    bins: np.ndarray


def assess(
    memberships: np.ndarray,
    truth: np.ndarray,
    assigned: np.ndarray,
    parts: np.ndarray,
    folds: int,
    decided: np.ndarray,
) -> tuple[dict[str, Measured], np.ndarray]:
    """Return the measures by scaling, and the beta-scaled memberships.

    ``parts`` numbers each row's part from 0. Part i lies in fold i modulo ``folds``. CR is of the
    classes ``decided`` on, which a threshold may make other than those ``assigned``.
    """
    width, fold_of = memberships.shape[1], parts % folds
    most = max(min(_SAMPLED_ROWS, _SAMPLED_CELLS // width), 2 * folds)
    # Some of each fold, so that none is left out by chance.
    order = np.lexsort((np.random.default_rng(0).random(len(truth)), fold_of))
    sample = np.sort(order[np.linspace(0, len(truth) - 1, min(most, len(truth))).astype(int)])

    def measured(scaled: np.ndarray, part_of: np.ndarray, shifts: np.ndarray | float) -> Measured:
        rows, sizes = by_row(scaled, truth, assigned), np.bincount(part_of)
        rows[0] = decided == truth
        values = rows.mean(axis=1, keepdims=True)
        gaps = np.array([np.bincount(part_of, row) for row in rows]) - sizes * values
        draws = values + gaps / sizes.mean() + shifts
        return Measured(values[:, 0], draws, reliability(scaled, truth, assigned))

    def cross_fitted(name: str) -> tuple[Measured, np.ndarray]:
        scaled, without = np.empty_like(memberships), []
        for fold in range(folds):
            held = fold_of == fold
            rows = ~held if name == BETA_CROSSFIT else sample[~held[sample]]
            scale: Scale = (beta if name == BETA_CROSSFIT else dirichlet)(
                memberships[rows], truth[rows]
            )
            scaled[held] = scale(memberships[held])
            without.append(
                by_row(scale(memberships[sample]), truth[sample], assigned[sample]).mean(1)
            )
        # A fold also moves the scaling of all rows, which for AS is nearly all its effect. This is
        # the jackknife's estimate of that.
        shifts = (folds - 1) * (np.mean(without, axis=0) - without).T
        return measured(scaled, fold_of, shifts), shifts

    found = {RAW: measured(memberships, parts, 0)}
    found[BETA_CROSSFIT], shifts = cross_fitted(BETA_CROSSFIT)
    found[DIRICHLET] = cross_fitted(DIRICHLET)[0]
    scaled = BetaScaler(np.arange(width)).fit_transform(memberships, truth)
    return found | {BETA: measured(scaled, fold_of, shifts)}, scaled


def reliability(memberships: np.ndarray, truth: np.ndarray, assigned: np.ndarray) -> np.ndarray:
    """Bin the rows by membership, and return each bin's mean, share that came true, and size.

    That is the membership in the assigned class or, of two classes, in the second.
    """
    about = np.ones_like(truth) if memberships.shape[1] == 2 else assigned
    claimed = memberships[np.arange(len(truth)), about]
    # Tenths, since equal counts would spend most bins on the rows near certainty.
    tenths = (claimed * _BINS).astype(int).clip(0, _BINS - 1)
    merged, waiting = [0], 0
    for size in np.bincount(tenths, minlength=_BINS):
        waiting += size
        merged.append(merged[-1] + (waiting >= _LEAST_IN_A_BIN))
        waiting *= waiting < _LEAST_IN_A_BIN
    bins = np.minimum(merged, max(merged[-1] - 1, 0))[tenths]
    sizes = np.bincount(bins)
    return np.array(
        [np.bincount(bins, claimed) / sizes, np.bincount(bins, truth == about) / sizes, sizes]
    )
