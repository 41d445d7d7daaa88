"""The terms of a response model, and their columns in a plan."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from spdoe.errors import InputError, unknown

#: The positions of the factors multiplied: (0,) is A, (0, 1) is A:B and (0, 0) is A^2.
Term = tuple[int, ...]

MODELS = ("linear", "interactions", "quadratic")


def model_terms(model: str, factors: int, origins: Sequence[int] = ()) -> list[Term]:
    """Return the terms of a named model, without the intercept.

    Columns with the same entry in ``origins`` are categories of one factor, and do not interact.
    """
    if model not in MODELS:
        raise InputError(unknown("model", model, MODELS))
    terms: list[Term] = [(i,) for i in range(factors)]
    if model != "linear":
        origins = origins or range(factors)
        terms += [(i, j) for i, j in combinations(range(factors), 2) if origins[i] != origins[j]]
    if model == "quadratic":
        terms += [(i, i) for i in range(factors)]
    return terms


def in_order(terms: Iterable[Term]) -> list[Term]:
    """Sort terms by their degree, with the interactions before the squares."""
    return sorted(terms, key=lambda term: (len(term), is_square(term), term))


def is_square(term: Term) -> bool:
    return len(set(term)) < len(term)


def spell(term: Term, names: Sequence[str]) -> str:
    return f"{names[term[0]]}^2" if is_square(term) else ":".join(names[i] for i in term)


def parse(text: str, names: Sequence[str]) -> Term:
    """Read ``A``, ``A:B`` or ``A^2``."""
    text = text.strip()
    if text in names:
        return (names.index(text),)
    parts = [text[:-2]] * 2 if text.endswith("^2") else _parts(text, names)
    term = tuple(sorted(position(part.strip(), names) for part in parts))
    if is_square(term) and len(term) > 2:
        raise InputError(f"the term '{text}' repeats a factor. Write terms as A, A:B or A^2.")
    return term


def read_model(model: str | Sequence[str], names: Sequence[str]) -> list[Term]:
    """Read a model's name, or a list of its terms."""
    if isinstance(model, str):
        return model_terms(model, len(names))
    return [parse(term, names) for term in model]


def _parts(text: str, names: Sequence[str]) -> list[str]:
    """Split at each colon that is not inside a factor's name."""
    pieces, known, parts = text.split(":"), {name.casefold() for name in names}, []
    while pieces:
        whole = (n for n in range(len(pieces), 1, -1) if ":".join(pieces[:n]).casefold() in known)
        size = next(whole, 1)
        parts.append(":".join(pieces[:size]))
        pieces = pieces[size:]
    return parts


def position(name: str, names: Sequence[str]) -> int:
    """Find a factor by its name, ignoring letter case if that is unambiguous."""
    if name in names:
        return names.index(name)
    alike = [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
    if len(alike) != 1:
        raise InputError(unknown("factor", name, names))
    return alike[0]


def columns(coded: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """Return each term's column. The empty term is the intercept."""
    matrix = np.ones((len(coded), len(terms)))
    for column, term in zip(matrix.T, terms, strict=True):
        for i in term:
            column *= coded[:, i]
    return matrix


def model_matrix(coded: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """Return the intercept's column and then the terms'."""
    return columns(coded, [(), *terms])


def new_directions(coded: np.ndarray, terms: Iterator[Term]) -> Iterator[tuple[Term, np.ndarray]]:
    """Yield each term that the intercept and the terms before it do not already explain.

    Each term is paired with the unit contrast that it adds.
    """
    room = len(np.unique(coded, axis=0))
    basis = np.full((len(coded), 1), 1 / np.sqrt(len(coded)))
    for term in terms:
        if basis.shape[1] == room:
            return
        column = columns(coded, [term])[:, 0]
        rest = column - basis @ (basis.T @ column)
        length = np.linalg.norm(rest)
        if length > 1e-6 * np.linalg.norm(column):
            basis = np.column_stack([basis, rest / length])
            yield term, basis[:, -1].copy()
