"""The pictures of a comparison, for any memberships and on any axes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from spdoe.errors import InputError
from spdoe.membership import arrays
from spdoe.membership.beta import BetaScaler
from spdoe.membership.crossfit import reliability
from spdoe.membership.measures import measure
from spdoe.plots import memberships as drawing
from spdoe.plots import simplex


def plot_simplex(
    memberships: ArrayLike,
    y: ArrayLike,
    *,
    scaled: bool = False,
    classes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw memberships in the simplex, with its borders and the local correctness rates.

    Two classes give a line, three a triangle, four a tetrahedron and more a lane each. Of many
    rows about 1,000 are drawn; the rates are of all.

    Parameters
    ----------
    memberships, y, classes : as for `measure`
        The memberships before any scaling.
    scaled : bool, default=False
        Apply beta scaling, and ring the rows that it moves to another class's region.
    ax : Axes, optional
        By default a new figure is made with pyplot.
    """
    values, truth, names = _read(memberships, y, classes)
    assigned, positions = values.argmax(axis=1), np.arange(len(names))
    if scaled:
        values = BetaScaler(positions).fit_transform(values, truth)
    m, moved = measure(values, truth, assigned, classes=positions), values.argmax(1) != assigned
    note = f"CR {m.cr:.2f}  Ac {m.ac:.2f}  AS {m.as_:.2f}"
    with _drawn_on(ax) as ax:
        cloud = simplex.Cloud("", note, names, values, truth, assigned, True, moved)
        _legend(ax, simplex.draw(ax, cloud))
    return ax


def plot_influence(
    memberships: ArrayLike,
    predictor: ArrayLike,
    assigned: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each class's membership against a predictor's rank, with crosses for the assignments.

    Parameters
    ----------
    memberships, assigned, classes : as for `measure`
        Scaled memberships, and the assignment made before scaling.
    predictor : array or Series of shape (rows,)
        Rows where it is NaN are left out.
    ax : Axes, optional
    """
    values, x = arrays.on_simplex(memberships), np.asarray(predictor)
    if (
        x.shape != (len(values),)
        or x.dtype.kind not in "biuf"
        or np.isinf(x).any()
        or np.isnan(x).all()
    ):
        raise InputError(f"`predictor` needs a finite number for each of the {len(values)} rows.")
    if assigned is None:
        found = arrays.find_classes(
            memberships, values.shape[1], classes, np.arange(values.shape[1])
        )
        chosen, names = values.argmax(axis=1), list(map(str, found))
    else:
        _, chosen, names = _read(memberships, assigned, classes)
    with _drawn_on(ax) as ax:
        _legend(ax, drawing.influence(ax, values, chosen, x.astype(float), names))
        ax.set_xlabel(f"Rank of {getattr(predictor, 'name', None) or 'the predictor'}")
    return ax


def plot_reliability(
    memberships: ArrayLike,
    y: ArrayLike,
    *,
    label: str | None = None,
    classes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often the largest membership comes true, or of two classes that in the second.

    The bars are Wilson's 95% intervals. Call it again with the same ``ax`` to add a curve, and
    give each a ``label``. The other arguments are those of `plot_simplex`.
    """
    values, truth, names = _read(memberships, y, classes)
    with _drawn_on(ax) as ax:
        bins = reliability(values, truth, values.argmax(axis=1))
        drawing.reliability(ax, bins, len(ax.collections), label)
        ax.set(**dict(zip(("xlabel", "ylabel"), drawing.reliability_labels(names), strict=True)))
        if label:
            ax.legend(frameon=False)
    return ax


def plot_confusion(
    memberships: ArrayLike,
    y: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the counts of true against assigned classes, shaded by their share of the true class.

    The arguments are those of `plot_simplex`.
    """
    values, truth, names = _read(memberships, y, classes)
    with _drawn_on(ax) as ax:
        drawing.confusion(ax, truth, values.argmax(axis=1), names)
        ax.set(xlabel="Assigned class", ylabel="True class")
    return ax


def _read(
    memberships: ArrayLike, y: ArrayLike, classes: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    values = arrays.on_simplex(memberships)
    labels = arrays.as_labels(y, len(values), "y")
    names = arrays.find_classes(memberships, values.shape[1], classes, labels)
    return values, arrays.positions(labels, names), list(map(str, names))


@contextmanager
def _drawn_on(ax: Axes | None) -> Iterator[Axes]:
    # A $ in a class's name is a dollar sign.
    with rc_context({"text.parse_math": False}):
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        yield ax


def _legend(ax: Axes, keys: list[Line2D]) -> None:
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=7)
