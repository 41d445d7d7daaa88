"""Draw the plots of a comparison report for any class memberships, on any matplotlib axes."""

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
    """Draw memberships in the simplex, with the class borders and the local correctness rates.

    Two classes give a line, three a triangle, four a tetrahedron, and more a horizontal strip for
    each class. Only about 1,000 rows are drawn, but the rates are computed from all rows.

    Parameters
    ----------
    memberships : array or DataFrame of shape (rows, classes)
        Probabilities, before any scaling. An array's columns follow the sorted labels; a
        DataFrame's go by name.
    y : array of shape (rows,)
        The true classes.
    scaled : bool, default=False
        Apply beta scaling, and circle the rows that scaling moves to another class's region.
    classes : array, optional
        The class of each column of an array, needed when some class is not among the labels.
    ax : Axes, optional
        The axes to draw on. By default a new figure is made with pyplot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    values, truth, names = _read(memberships, y, classes)
    assigned, positions = values.argmax(axis=1), np.arange(len(names))
    if scaled:
        values = BetaScaler(positions).fit_transform(values, truth)
    measures, moved = (
        measure(values, truth, assigned, classes=positions),
        values.argmax(1) != assigned,
    )
    note = f"CR {measures.cr:.2f}  Ac {measures.ac:.2f}  AS {measures.as_:.2f}"
    with _axes_to_draw_on(ax) as ax:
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
    memberships : array or DataFrame of shape (rows, classes)
        The scaled memberships.
    predictor : array or Series of shape (rows,)
        A numeric predictor. Rows where it is NaN are left out.
    assigned : array of shape (rows,), optional
        The classes assigned before scaling. By default each row's class of largest membership.
    classes, ax : optional
        As for `plot_simplex`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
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
        class_labels = arrays.find_classes(
            memberships, values.shape[1], classes, np.arange(values.shape[1])
        )
        chosen, names = values.argmax(axis=1), list(map(str, class_labels))
    else:
        _, chosen, names = _read(memberships, assigned, classes)
    with _axes_to_draw_on(ax) as ax:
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
    """Draw a reliability diagram: how often a class is the true one, against its membership.

    With two classes this is the second class, and otherwise each row's class of largest
    membership. The bars are Wilson's 95% intervals.

    Parameters
    ----------
    memberships, y, classes, ax
        As for `plot_simplex`. Call the function again with the same ``ax`` to add a curve.
    label : str, optional
        The curve's name in the legend. Without it no legend is drawn.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    values, truth, names = _read(memberships, y, classes)
    with _axes_to_draw_on(ax) as ax:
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

    Parameters
    ----------
    memberships, y, classes, ax
        As for `plot_simplex`. Each row is assigned to its class of largest membership.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    values, truth, names = _read(memberships, y, classes)
    with _axes_to_draw_on(ax) as ax:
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
def _axes_to_draw_on(ax: Axes | None) -> Iterator[Axes]:
    # A $ in a class name must not start matplotlib's math mode.
    with rc_context({"text.parse_math": False}):
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        yield ax


def _legend(ax: Axes, keys: list[Line2D]) -> None:
    ax.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=7)
