"""Find a study's open questions, and propose the runs and replicates that would settle them."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, product
from math import prod
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from spdoe.analysis.doubts import Confusion, confusions
from spdoe.analysis.effects import needs_replicates, replicates_to_settle
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.plan import MOST_CHEAP_RUNS
from spdoe.commands.screen.study import Study
from spdoe.design.factors import Plan
from spdoe.design.fractions import runs_to_add
from spdoe.design.plans import MAX_RUNS, separable, settling_fold
from spdoe.design.terms import Term, columns, is_square, model_terms
from spdoe.inputs.document import as_yaml, from_yaml
from spdoe.report.words import count, listed
from spdoe.studies.design_block import DESIGN_TYPES
from spdoe.studies.stored import relative

NEXT_FILE = "next.yaml"
#: The most replicates that are proposed, unless twice the study's number is more.
_MOST_PROPOSED = 100
#: The number of replicates that is proposed for a study that has only one.
_PROPOSED_IF_UNREPLICATED = 10


@dataclass(frozen=True)
class AliasWarning:
    """A main effect that may really be an interaction with which it is aliased."""

    term: Term
    rival: Term
    #: The share of the rival that the term's estimate includes.
    weight: float
    classifiers: list[str]


@dataclass(frozen=True)
class MoreRuns:
    text: str = ""
    runs: Plan | None = None
    #: The new design block, and the terms that can then be fitted.
    design: dict[str, Any] = field(default_factory=dict)
    terms: tuple[Term, ...] = ()


@dataclass(frozen=True)
class MoreReplicates:
    #: Number of inconclusive main effects, and how many of them a total of ``replicates`` should
    #: settle.
    open: int = 0
    settled: int = 0
    replicates: int | None = None
    #: The largest number of replicates that was considered.
    most: int = 0


@dataclass(frozen=True)
class FollowUp:
    study: Study
    warnings: list[AliasWarning]
    runs: MoreRuns
    replicates: MoreReplicates

    @property
    def steps(self) -> str:
        """A phrase that says what the follow-up adds, or "" if it adds nothing."""
        runs, total = self.runs.runs, self.replicates.replicates
        added = [count(len(runs.runs), "more run")] if runs else []
        return listed(
            added + ([f"{total} replicates instead of {self.study.replicates}"] if total else [])
        )

    @property
    def has_file(self) -> bool:
        return bool(self.steps) and self.study.folder is not None

    def file(self, folder: Path, store: Path) -> str:
        """Return the study file to be saved in ``folder``, reusing the fits in ``store``."""
        study, data = self.study, from_yaml(self.study.text)
        data = {"title": study.title} | data
        if self.replicates.replicates or study.mcse is None:
            data["replicates"] = self.replicates.replicates or study.replicates
        if self.runs.runs:
            data["design"] = self.runs.design
            model = [study.spell(term) for term in self.runs.terms]
            data["analysis"] = data.get("analysis", {}) | {"model": model}
        for key, path in (("paths_from", study.folder or ""), ("reuse", store)):
            data[key] = relative(Path(path), folder)
        about = (
            f"The same study with {self.steps}. It reuses every finished fit. spdoe overwrites "
            "this file with each report, so edit a copy."
        )
        return fill(about, 98, initial_indent="# ", subsequent_indent="# ") + f"\n{as_yaml(data)}"


def follow_up(result: Screening) -> FollowUp:
    warnings = _alias_warnings(result)
    if len(result.results) < result.study.fits:  # the study must be finished first
        return FollowUp(result.study, warnings, MoreRuns(), MoreReplicates())
    return FollowUp(result.study, warnings, _more_runs(result, warnings), _more_replicates(result))


def _alias_warnings(result: Screening) -> list[AliasWarning]:
    """Return a warning for each set of aliased factors in the first response, largest first."""
    models, groups = (
        result.leading(),
        defaultdict[frozenset[int], list[tuple[str, Confusion]]](list),
    )
    for label, model in models.items():
        for confusion in confusions(model):
            groups[frozenset(confusion.term + confusion.rival)].append((label, confusion))

    def total(confusion: Confusion) -> float:
        effects = (model.effects.get(confusion.term) for model in models.values())
        return sum(abs(effect.value) for effect in effects if effect and effect.active)

    def largest(warning: AliasWarning) -> float:
        effects = (models[label].effects[warning.term] for label in warning.classifiers)
        return max(abs(effect.value * warning.weight) for effect in effects)

    warnings = []
    for members in groups.values():
        # The alias A = BC also means B = AC and C = AB. Of these main effects, the one that is
        # smallest across all classifiers is the most likely to be an interaction.
        suspect = min((confusion for _, confusion in members), key=total)
        labels = [
            label for label, c in members if (c.term, c.rival) == (suspect.term, suspect.rival)
        ]
        warnings.append(AliasWarning(suspect.term, suspect.rival, suspect.weight, labels))
    return sorted(warnings, key=largest, reverse=True)


def _more_replicates(result: Screening) -> MoreReplicates:
    study, needed = result.study, list[int | None]()
    for model in result.leading().values():
        if study.matters_if:
            effects = [e for e in model.mains if needs_replicates(e, study.matters_if)]
        else:
            effects = [top for top in model.mains[:1] if top.se > 0 and needs_replicates(top, 0)]
        needed += [replicates_to_settle(model, e, study.matters_if or 0) for e in effects]
    most = max(_MOST_PROPOSED, 2 * study.replicates)
    within = [n for n in needed if n and study.replicates < n <= most]
    if study.replicates == 1 and result.leading():
        return MoreReplicates(len(needed), 0, _PROPOSED_IF_UNREPLICATED, most)
    return MoreReplicates(len(needed), len(within), max(within, default=None), most)


def _more_runs(result: Screening, warnings: list[AliasWarning]) -> MoreRuns:
    study, models = result.study, result.leading().values()
    if any(factor.parent for factor in study.plan.factors):
        return MoreRuns()  # runs are only added at the corners of a two-level plan
    if any(e.unconfirmed for model in models for e in model.mains) and (rest := _the_rest(study)):
        return rest
    coded, aliases = study.core.coded(), study.aliases
    significant = sorted((e for m in models for e in m.significant), key=lambda e: -abs(e.value))
    pairs = [(warning.term, warning.rival) for warning in warnings]
    rivals = [b for _, b in pairs] + [c.rival for model in models for c in confusions(model)]
    if pairs:
        first, second = (columns(coded, terms) for terms in zip(*pairs, strict=True))
        if not any(b in aliases[a] for a, b in pairs) and np.allclose((first * second).sum(0), 0):
            return MoreRuns(
                "The complete plan can separate the two, so the missing runs would answer this."
            )
    else:
        pairs = [
            (e.term, b) for e in significant for b, w in aliases[e.term].items() if abs(w) > 0.25
        ]
        # Aliases of main effects matter more, so those of interactions count only if there are
        # none.
        pairs = list(dict.fromkeys([pair for pair in pairs if len(pair[0]) == 1] or pairs))
        rivals = [b for a, b in pairs if len(a) > 1 or len(b) == 1]
    if not pairs or 2 * len(coded) > MAX_RUNS:
        return MoreRuns()
    active = sorted({e.term[0] for m in models for e in m.mains if e.active})
    return _fold_over(study, pairs, rivals) or _added_runs(
        study, [*rivals, *(b for _, b in pairs[: 0 if rivals else None]), *combinations(active, 2)]
    )


def _the_rest(study: Study) -> MoreRuns | None:
    """Propose the runs that complete the full factorial, unless that is too large."""
    factors = study.plan.factors
    if prod(len(f.levels) for f in factors) > MOST_CHEAP_RUNS or any(map(is_square, study.terms)):
        return None
    runs = tuple(r for r in product(*(f.levels for f in factors)) if r not in study.plan.runs)
    return MoreRuns(
        f"To find out, make the other {count(len(runs), 'run')} of the full factorial.",
        Plan("full factorial", factors, runs),
        {"type": "full"},
        tuple(dict.fromkeys([*model_terms("interactions", len(factors)), *study.terms])),
    )


def _fold_over(study: Study, pairs: list[tuple[Term, Term]], rivals: list[Term]) -> MoreRuns | None:
    """Propose a fold-over that separates the aliased pairs, if the design allows one."""
    plan, block = study.core, from_yaml(study.text)["design"]
    coded, size = plan.coded(), len(plan.runs)
    if study.folded or "fold_over" not in DESIGN_TYPES[block["type"]].keys or abs(coded).min() < 1:
        return None
    mirrored = settling_fold(coded, pairs)
    if mirrored is None:
        return None
    mirror = coded * [-1 if i in mirrored else 1 for i in range(len(plan.factors))]
    name, full_fold = plan.names[mirrored[0]], len(mirrored) > 1
    which = f"the mirror images of runs 1 to {size}"
    which = which if full_fold else f"copies of runs 1 to {size} with {name} reversed"
    separates_all = all(sum(i in mirrored for i in a + b) % 2 for a, b in pairs)
    return MoreRuns(
        f"To find out{'' if separates_all else ' for the first'}, make {count(size, 'more run')}, "
        f"{which} (“fold_over: {'true' if full_fold else f'[{name}]'}”).",
        Plan.from_coded("fold-over", plan.factors, mirror),
        block | {"fold_over": full_fold or [name]},
        _estimable(study, np.vstack([coded, mirror]), rivals),
    )


def _added_runs(study: Study, rivals: list[Term]) -> MoreRuns:
    """Propose single runs to add, so that the rival terms can be estimated too."""
    plan = study.core
    added = runs_to_add(plan.coded(), list(dict.fromkeys([*study.terms, *rivals])))
    terms = _estimable(study, np.vstack([plan.coded(), added]), rivals)
    new = listed((study.spell(term) for term in terms if term not in study.terms), 4)
    if len(added) == 0:
        return MoreRuns(
            f"These runs can separate the two: add {new} to analysis.model." if new else ""
        )
    signs = ["".join("+" if x > 0 else "-" for x in run) for run in added]
    block = from_yaml(study.text)["design"]
    return MoreRuns(
        f"To find out, make {count(len(added), 'more run')} (“add_runs”) and fit {new} too.",
        Plan.from_coded("added runs", plan.factors, added),
        block | {"add_runs": [*block.get("add_runs", []), *signs]},
        terms,
    )


def _estimable(study: Study, coded: np.ndarray, rivals: list[Term]) -> tuple[Term, ...]:
    terms = separable(coded, list(dict.fromkeys([*study.terms, *rivals])))
    return tuple(sorted(terms, key=lambda term: (len(term), term)))
