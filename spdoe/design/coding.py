"""Turn factors of any kind, and blocks, into the columns of a model.

A term "in factors" holds positions of factors. `Coding.split` turns it into terms "in columns",
which hold positions of columns. The two differ in two cases. A factor with three or more categories
has a column for each category but the last. In a mixture, a term that has the first component and
no other stands for the linear blending of all components, and has a column for each component but
the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product

import numpy as np

from spdoe.design.factors import Factor
from spdoe.design.plans import alias_weights, separable
from spdoe.design.space import Space
from spdoe.design.terms import Term, is_square, model_matrix, model_terms, spell

#: A setting counts as a level if it is off by less than this fraction of the gap to the next level.
_NEAR = 0.25
#: The names of a mixture's linear blending, and of the term that sets centre runs apart.
BLENDING, CURVATURE = "blending", "Curvature"


@dataclass(frozen=True)
class Coding:
    factors: tuple[Factor, ...]
    #: The block factor. Its coded value comes after the factors' in a run; a run without that value
    #: is averaged over the blocks.
    block: Factor | None = None
    space: Space | None = None
    #: Whether runs end in an indicator of the centre runs, which has a term of its own.
    curvature: bool = False

    @classmethod
    def blocked(
        cls, factors: tuple[Factor, ...], name: str, labels: Sequence[str], space: Space | None
    ) -> "Coding":
        """Code blocks so that each coefficient is a block's deviation from the mean of all."""
        levels = tuple(labels[::-1] if len(labels) == 2 else labels)
        return cls(factors, Factor(name, levels) if len(levels) > 1 else None, space)

    @property
    def everything(self) -> tuple[Factor, ...]:
        bend = Factor(CURVATURE, (0, 1)) if self.curvature else None
        return (*self.factors, *filter(None, [self.block, bend]))

    @property
    def block_terms(self) -> list[Term]:
        """The terms that every model has besides its own: the block's, and the curvature's."""
        return [(i,) for i in range(len(self.factors), len(self.everything))]

    @property
    def components(self) -> list[int]:
        return self.space.components if self.space else []

    @property
    def tied(self) -> list[int]:
        return self.space.tied if self.space else []

    def is_confined(self, coded: np.ndarray) -> bool:
        """Tell whether a mixture or a constraint limited the runs, which correlates the columns."""
        return bool(
            self.components or (self.space and (np.abs(self.space.slack(coded)) < 0.05).any())
        )

    def blended(self, term: Term) -> list[int]:
        """Return the components of a mixture that a term multiplies."""
        return [i for i in term if i in self.components]

    def involved(self, terms: Sequence[Term]) -> list[int]:
        """Return the factors that the terms depend on, in the terms' order."""
        groups = (self.components if i in self.components else [i] for term in terms for i in term)
        return list(dict.fromkeys(i for group in groups for i in group))

    @cached_property
    def origin(self) -> np.ndarray:
        """The coded value at which each column is 0. A component's is the centre of the region."""
        origin = np.zeros(self.spans[-1].stop)
        if self.space:
            origin[[self.spans[i].start for i in self.components]] = self.space.centre[
                self.components
            ]
        return origin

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
        labels = self.labels
        if len(alone := self.blended(term)) == 1:
            labels = [BLENDING if i in alone else label for i, label in enumerate(labels)]
        return spell(term, labels)

    def spell_column(self, term: Term) -> str:
        return spell(term, self.column_labels) or "Intercept"

    def named(self, model: str) -> list[Term]:
        """Return a named model's terms. Categories and components have no squares."""
        curving = [f.numeric and i not in self.components for i, f in enumerate(self.factors)]
        terms = model_terms(model, len(self.factors))
        return list(
            dict.fromkeys(self.usual(t) for t in terms if not is_square(t) or curving[t[0]])
        )

    def usual(self, term: Term) -> Term:
        """Write a term with a single component as the term of the linear blending."""
        if len(alone := self.blended(term)) != 1:
            return term
        return tuple(sorted(self.components[0] if i in alone else i for i in term))

    def _columns(self, term: Term) -> list[Sequence[int]]:
        alone = self.blended(term) if len(self.blended(term)) == 1 else []
        blending = [self.spans[i].start for i in self.components[:-1]]
        return [blending if i in alone else self.spans[i] for i in term]

    def split(self, terms: Sequence[Term]) -> list[Term]:
        return [tuple(sorted(part)) for term in terms for part in product(*self._columns(term))]

    def span_of(self, term: Term) -> float:
        """Return the effect of a term with one column, for a coefficient of 1.

        For a product of components, the effect is the departure of their even blend from linear
        blending, over the widest range in which the region lets them replace each other.
        """
        blended = self.blended(term)
        if self.space is None or not blended:
            return 1 if is_square(term) else 2
        half = np.abs(self.space.scales[1])
        widths = np.ptp(self.space.widened(self.space.region.vertices), axis=0)
        if len(blended) == 1:
            return float(widths[blended[0]])
        share = (widths * half)[blended].min() / len(blended)
        return float(np.prod(share / half[blended])) * (2 if len(term) > len(blended) else 1)

    def corners(self, term: Term) -> np.ndarray:
        """Return the settings between which a term's effect is measured."""
        plain = [i for i in term if i not in self.components]
        cells = product(
            *([-1, 1] if self.factors[i].numeric else self.factors[i].codes for i in plain)
        )
        blends = np.zeros((1, len(self.factors)))
        if self.space and self.blended(term):
            blends = self.space.widened(self.space.region.vertices)
        points = np.tile(blends, (len(levels := list(cells)), 1))
        points[:, plain] = np.repeat(levels, len(blends), axis=0)
        return points

    def expand(self, coded: np.ndarray) -> np.ndarray:
        """Return the columns of coded runs. NaN stands for the mean of a factor's levels."""
        wide = np.zeros((len(coded), self.spans[-1].stop))
        for values, span in zip(coded.T, self.spans, strict=False):
            given = ~np.isnan(values)
            if len(span) == 1:
                wide[given, span.start] = values[given] - self.origin[span.start]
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
        return 1 + sum(int(np.prod(list(map(len, self._columns(term))))) for term in every)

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
        return f"{self.spell_column(lost)} cannot be told apart from {partners or 'the intercept'}"

    def aliases(self, coded: np.ndarray, terms: Sequence[Term]) -> dict[Term, dict[Term, float]]:
        """Return the omitted main effects and two-factor interactions in each fitted column."""
        fitted = self.split([*terms, *self.block_terms])
        if self.components:  # the columns of a mixture always overlap
            return {term: {} for term in fitted}
        omitted = self.split([t for t in self.named("interactions") if t not in terms])
        weights = alias_weights(self.expand(coded), fitted, omitted)[1:]
        return {
            term: {omitted[j]: float(row[j]) for j in np.flatnonzero(np.abs(row) >= 0.005)}
            for term, row in zip(fitted, weights, strict=True)
        }

    def nominal(self, coded: np.ndarray) -> np.ndarray:
        """Return the nominal runs, in which a setting near a level or the centre is moved onto it.

        A factor is left unchanged if its settings are spread between its levels, or if a mixture or
        a constraint ties it to others.
        """
        meant = coded.copy()
        for i, factor in enumerate(self.factors):
            if not factor.numeric or i in self.tied:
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
