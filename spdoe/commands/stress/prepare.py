"""Turn a stress study's file into its scan, finding every mistake before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from spdoe.analysis.rates import groups_of_rarest, rows_of_rarest
from spdoe.commands.stress.rows import Looks
from spdoe.commands.stress.scan import Passes, scan_of
from spdoe.commands.stress.spec import StressSpec
from spdoe.commands.stress.study import FLIPPED, POSITIVE_RATE, StressStudy
from spdoe.errors import InputError
from spdoe.evaluation.evaluate import Trial
from spdoe.evaluation.measures import MEASURES
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.scoring import Scoring
from spdoe.evaluation.sources import Tabular
from spdoe.robustness.limits import USUAL_MEASURES, check_measures, limits_of
from spdoe.robustness.models import columns_read, opened
from spdoe.robustness.remedies import read_remedies
from spdoe.robustness.requirements import baseline_folder
from spdoe.robustness.shipping import Shipping
from spdoe.robustness.study import fault_study
from spdoe.studies.measure_block import MOST_SEGMENTS, Measuring, measuring_of
from spdoe.studies.notices import output_kind
from spdoe.studies.setup import Setup
from spdoe.studies.spec import given

#: If the study names no segments, text columns with at most this many values are used as segments.
_FEW_VALUES = 20
#: A segment is tested only if it, and the rest of the rows, each have this many rows, spread over
#: this many parts. Measures other than accuracy also need this many rows of each class present.
FEWEST_ROWS, _FEWEST_PARTS, FEWEST_OF_A_CLASS = 30, 5, 10


@dataclass(frozen=True)
class Prepared:
    study: StressStudy
    spec: StressSpec
    passes: Passes
    #: The passes of the model that it is compared with, under that model's label.
    others: dict[str, Passes]
    shipping: Shipping
    #: The folder of each baseline that a requirement compares with under faults.
    baselines: dict[str, Path]

    def against_worst(self, study: StressStudy) -> Shipping:
        """Return the model with its remedies, which now know the faults that the scan has found."""
        faulty = [self.passes.trial({i: study.probes[i].level}).values for i in study.worst]
        remedies = [p.against(faulty, self.passes.clean.source) for p in self.shipping.remedies]
        return replace(self.shipping, remedies=remedies)


def prepare(setup: Setup[StressSpec]) -> Prepared:
    spec, (source, models) = setup.spec, opened(setup, setup.spec.against)
    (label, model), *others = models.items()
    read, unfaulted = columns_read(model, source)
    by_any = read.union(*(columns_read(other, source)[0] for _, other in others))
    usual = min((USUAL_MEASURES[output_kind(each)] for each in models.values()), key=len)
    if spec.measures is None and usual != USUAL_MEASURES[output_kind(model)]:
        raise InputError(
            f"{others[0][0]} gives only {output_kind(others[0][1])}, so the two models cannot be "
            f"compared in all the measures that judge {label}. To judge both in fewer, name the "
            f"measures: {', '.join(usual)}."
        )
    measuring = _measuring(setup, source, read, usual)
    scanned, left_out = scan_of(setup, source, model, by_any)
    probes, against = tuple(entry.probe for entry in scanned), next((k for k, _ in others), None)
    names = dict.fromkeys(n for probe in probes for n in (probe.fault, probe.family, probe.name))
    tried = {j for entry in scanned for j in entry.columns or ()}
    remedies = read_remedies(setup, source, {label: model}, measuring)
    factors = {name: given(block) for name, block in spec.factors.items()}
    faults = [{name: list(levels)} if levels else name for name, levels in spec.faults.items()]
    spelled = {"faults": faults} | ({"factors": factors} if factors else {})
    title = f"What breaks {label}?"
    shared = fault_study(
        setup, source, models, measuring, remedies, title, spelled, names, {}, against or ""
    )

    def named(columns: Sequence[int]) -> tuple[str, ...]:
        return *(source.names[j] for j in columns if j in read), *unfaulted

    study = StressStudy(
        **vars(shared),
        label=label,
        model=model.describe(),
        fitted=isinstance(model, FittedModel),
        output=output_kind(model),
        source=source.name,
        target=source.data.target,
        labelled=source.data.labelled,
        unread=tuple(name for j, name in enumerate(source.names) if j not in read),
        untested=named(sorted(read - tried)) if spec.faults else (),
        skipped={kind: named(columns) for kind, columns in left_out.items()},
        clean="",
        probes=probes,
        against=against,
        breaking_points=spec.breaking_points,
    )
    study = _with_row_facts(study, source, measuring.scoring)
    limits = limits_of(spec, study.judging.measures, study.sizes, study.class_rows, usual)
    study = replace(study, **vars(limits))
    scoring, looks = _with_decisions(measuring.scoring), Looks.of(source, spec.seed)
    passes = {
        name: Passes(Trial(spec.seed, source, each, scoring), looks, scanned)
        for name, each in models.items()
    }
    own = passes.pop(label)
    baselines = {r.baseline for r in study.requirements if r.baseline and r.under}
    return Prepared(
        study,
        spec,
        own,
        passes,
        Shipping.of(setup, source, [label], remedies, scoring.decision, lambda _: own.clean),
        {b: baseline_folder(setup, b) for b in baselines},
    )


def _with_decisions(scoring: Scoring) -> Scoring:
    """Add the measures by which the report says what happens to the decisions."""
    added = [MEASURES["flipped"].renamed(FLIPPED)]
    if scoring.decision.positive is not None:
        added.append(MEASURES["positive_rate"].renamed(POSITIVE_RATE))
    return replace(scoring, measures=(*scoring.measures, *added))


def _measuring(
    setup: Setup[StressSpec], source: Tabular, read: set[int], usual: Sequence[str]
) -> Measuring:
    """Read the measures and the segments, which by default are the text columns with few values."""
    if "segments" not in (data := setup.spec.data).model_fields_set:
        counts = {
            source.names[j]: len(np.unique(source.data.text(source.names[j])))
            for j, values in source.categories.items()
            if len(values) <= _FEW_VALUES and j in read - source.data.opaque
        }
        ranked = sorted((name for name in counts if counts[name] > 1), key=counts.__getitem__)
        fitting = sum(
            total <= MOST_SEGMENTS for total in accumulate(counts[name] for name in ranked)
        )
        data = data.model_copy(update={"segments": tuple(ranked[:fitting])})
    spec = setup.spec.model_copy(update={"data": data})
    measuring = measuring_of(replace(setup, spec=spec), source, usual)
    check_measures(setup, measuring, source)
    return measuring


def _with_row_facts(study: StressStudy, source: Tabular, scoring: Scoring) -> StressStudy:
    """Add how many rows, parts and groups are tested, in all and in each segment."""
    tested, judging = source.positions(1)[1], study.judging
    y, inside = source.data.y[tested], [(s, tested[mask[tested]]) for s, mask in scoring.segments]
    if source.data.groups is not None:
        groups = source.data.groups[tested]
        worth = rows_of_rarest(y, groups, source.data.X[tested])
        study = replace(study, class_groups=int(groups_of_rarest(y, groups)), class_worth=worth)
    return replace(
        study,
        class_rows=tuple(np.bincount(y, None, len(source.classes)).tolist()),
        parts=len(np.unique(source.parts[tested])),
        judging=replace(judging, segments=tuple(replace(s, rows=len(rows)) for s, rows in inside)),
        testable=tuple(_testable(judging.measures, source, rows) for _, rows in inside),
    )


def _testable(
    measures: Sequence[MeasureInfo], source: Tabular, rows: np.ndarray
) -> tuple[str, ...]:
    """Return the measures that have enough rows for a standard error, in and outside ``rows``."""
    sides = rows, np.setdiff1d(source.positions(1)[1], rows)
    if any(len(s) < FEWEST_ROWS or len(np.unique(source.parts[s])) < _FEWEST_PARTS for s in sides):
        return ()
    fewest = min(np.unique(source.data.y[side], return_counts=True)[1].min() for side in sides)
    return tuple(m.name for m in measures if m.is_accuracy or fewest >= FEWEST_OF_A_CLASS)
