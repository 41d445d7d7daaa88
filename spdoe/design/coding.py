"""From factors of any kind, and blocks, to the columns of a model.

A term is in factors until `Coding.split` turns it into terms in columns. The two differ only for
factors with three or more categories, which take a column for each category but the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product

import numpy as np

from spdoe.design.aliasing import alias_weights, separable
from spdoe.design.factors import Factor
from spdoe.design.terms import Term, is_square, model_matrix, model_terms, spell

#: A setting is taken to have aimed at a level if it is within this share of the way to the next.
_NEAR = 0.25


@dataclass(frozen=True)
class Coding:
    factors: tuple[Factor, ...]
    #: Its coded value follows the factors' in a run. Left out, it is averaged over.
    block: Factor | None = None

    @classmethod
    def blocked(cls, factors: tuple[Factor, ...], name: str, labels: Sequence[str]) -> "Coding":
        """Code blocks so that each coefficient is a block's lead over the mean of all."""
        levels = tuple(labels[::-1] if len(labels) == 2 else labels)
        return cls(factors, Factor(name, levels) if len(levels) > 1 else None)

    @property
    def everything(self) -> tuple[Factor, ...]:
        return (*self.factors, self.block) if self.block else self.factors

    @property
    def block_terms(self) -> list[Term]:
        return [(len(self.factors),)] if self.block else []

    @cached_property
    def spans(self) -> list[range]:
        widths = (1 if f.numeric else len(f.levels) - 1 for f in self.everything)
        return [range(*ends) for ends in pairwise([0, *accumulate(widths)])]

    @cached_property
    def labels(self) -> list[str]:
        """The names, in backticks where one could be read as a term in the others."""
        names = [factor.name for factor in self.everything]

        def doubtful(name: str) -> bool:
            inside = f":{name.removesuffix('^2')}:"
            return name == "Intercept" or any(f":{n}:" in inside for n in names if n != name)

        return [f"`{name}`" if doubtful(name) else name for name in names]

    @cached_property
    def column_labels(self) -> list[str]:
        return [
            label if len(span) == 1 else f"{label}[{factor.levels[i]}]"
            for label, factor, span in zip(self.labels, self.everything, self.spans, strict=True)
            for i in range(len(span))
        ]

    def spell(self, term: Term) -> str:
        return spell(term, self.labels)

    def spell_column(self, term: Term) -> str:
        return spell(term, self.column_labels) or "Intercept"

    def named(self, model: str) -> list[Term]:
        """Return a named model's terms. Categories have no squares."""
        terms = model_terms(model, len(self.factors))
        return [t for t in terms if not is_square(t) or self.factors[t[0]].numeric]

    def split(self, terms: Sequence[Term]) -> list[Term]:
        return [part for term in terms for part in product(*(self.spans[i] for i in term))]

    def expand(self, coded: np.ndarray) -> np.ndarray:
        """Return the columns of coded runs. NaN stands for the mean of a factor's levels."""
        wide = np.zeros((len(coded), self.spans[-1].stop))
        for values, span in zip(coded.T, self.spans, strict=False):
            given = ~np.isnan(values)
            if len(span) == 1:
                wide[given, span.start] = values[given]
            else:
                contrasts = np.vstack([np.eye(len(span)), -np.ones(len(span))])
                which = np.rint((values[given] + 1) * len(span) / 2).astype(int)
                wide[given, span.start : span.stop] = contrasts[which]
        return wide

    def matrix(self, coded: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
        return model_matrix(self.expand(coded), self.split(terms))

    def size(self, terms: Sequence[Term]) -> int:
        """Count the coefficients, the intercept's and the blocks' among them."""
        every = [*terms, *self.block_terms]
        return 1 + sum(int(np.prod([len(self.spans[i]) for i in term])) for term in every)

    def fault(self, coded: np.ndarray, terms: Sequence[Term]) -> str | None:
        """Say why the runs cannot estimate the terms, if they cannot."""
        if (size := self.size(terms)) > (distinct := len(np.unique(coded, axis=0))):
            return f"it has {size:,} coefficients, and there are {distinct:,} different runs"
        wide, wanted = self.expand(coded), self.split([*self.block_terms, *terms])
        kept = separable(wide, wanted)
        if len(kept) == len(wanted):
            return None
        lost = next(term for term in wanted if term not in kept)
        weights = alias_weights(wide, kept, [lost])[1:, 0]
        partners = ", ".join(self.spell_column(kept[j]) for j in np.flatnonzero(weights)[:6])
        return f"{self.spell_column(lost)} cannot be told from {partners or 'the intercept'}"

    def aliases(self, coded: np.ndarray, terms: Sequence[Term]) -> dict[Term, dict[Term, float]]:
        """Return the omitted main effects and two-factor interactions in each fitted column."""
        fitted = self.split([*terms, *self.block_terms])
        omitted = self.split([t for t in self.named("interactions") if t not in terms])
        weights = alias_weights(self.expand(coded), fitted, omitted)[1:]
        return {
            term: {omitted[j]: float(row[j]) for j in np.flatnonzero(np.abs(row) >= 0.005)}
            for term, row in zip(fitted, weights, strict=True)
        }

    def nominal(self, coded: np.ndarray) -> np.ndarray:
        """Return the runs as they were meant: a setting near a level or the centre is put on it.

        A factor whose settings are spread between its levels is left as it is.
        """
        meant = coded.copy()
        for i, factor in enumerate(self.factors):
            if not factor.numeric:
                continue
            marks = targets = factor.codes
            if len(marks) == 2 and abs(centre := factor.reachable(0.0)) < 1:
                marks, targets = np.array([-1, centre, 1]), np.array([-1.0, 0.0, 1.0])
            gaps = np.diff(marks)
            reach = _NEAR * np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]).clip(max=1)
            nearest = np.abs(coded[:, [i]] - marks).argmin(axis=1)
            near = np.abs(coded[:, i] - marks[nearest]) < reach[nearest]
            if near.sum() >= 0.75 * (near | (np.abs(coded[:, i]) < 1)).sum():
                meant[near, i] = targets[nearest[near]]
        return meant
