"""The gains of a screening study's remedies, from paired fits on the same rows and draws."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from spdoe.analysis.inference import CHANGE, Estimate
from spdoe.analysis.replication import Replication, Variation
from spdoe.commands.screen.analysis import Screening, collect
from spdoe.commands.screen.contrasts import single_runs
from spdoe.commands.screen.study import RemedyKeys, Study
from spdoe.execution.store import Store
from spdoe.robustness.remedies import CLEAN, OVERALL, REJECTED, Gain, Remedied, adjusted


def _label(classifier: str, remedy: str) -> str:
    return f"{classifier}\t{remedy}"


def with_remedies(study: Study, store: Store) -> Screening:
    """Collect the fits, treating each classifier with each remedy as one more classifier."""
    more = {_label(entry.classifier, entry.remedy): entry.keys for entry in study.remedy_keys}
    measures = (m for remedy in study.remedies for m in remedy.responses)
    measures_by_name = {m.name: m for m in (*study.judging.measures, *measures)}
    wider = replace(
        study,
        cache_keys=study.cache_keys | more,
        responses=tuple(measures_by_name),
        judging=replace(study.judging, measures=tuple(measures_by_name.values())),
    )
    return collect(wider, store, drawings=False)


def fits_table(result: Screening) -> pd.DataFrame:
    """Return a row for each fit with a remedy."""
    study, fits = result.study, result.results[result.results.classifier.str.contains("\t")]
    classifier, _, remedy = (fits.classifier.str.rpartition("\t").get(i, ()) for i in range(3))
    shown = ["run", "replicate", *study.plan.whole().names, "classifier", "remedy", "status"]
    fits = fits.assign(classifier=classifier, remedy=remedy)
    return fits[[*shown, "message", *study.responses]].reset_index(drop=True)


def remedied(result: Screening) -> Remedied:
    """Estimate the remedies' gains. ``result`` must come from `with_remedies`."""
    study, fits = result.study, fits_table(result)
    gains = adjusted(gain for keys in study.remedy_keys for gain in _gains(result, keys))
    planned = len(study.remedy_keys) * len(study.plan.runs) * study.replicates
    summary = Remedied(study.remedies, gains, {}, _failures(result, fits), (len(fits), planned))
    rivals = {
        label: list(_rivals(result, summary, best))
        for label in study.classifiers
        if (best := summary.best(label, summary.judge(study.lead)))
    }
    return replace(summary, rivals=rivals)


def _overall(study: Study) -> np.ndarray:
    return (np.arange(len(study.plan.runs)) < len(study.core.runs)) / len(study.core.runs)


def _paired(
    result: Screening,
    response: str,
    labels: tuple[str, str],
    runs: np.ndarray,
    factor: int | None = None,
) -> Estimate | None:
    """Estimate the first label's response minus the second's, weighted over ``runs``.

    If ``factor`` is given, it is the only factor that is high in those runs. The difference has two
    components: the gap on clean data, and the difference between the two labels' effects of the
    factor. The first persists across splits like any gap between classifiers, and the second like
    the factor's effect (see `Persistence`). The two persistences are averaged, weighted by each
    component's share of the variance.
    """

    def draws(weights: np.ndarray) -> tuple[Replication, np.ndarray]:
        return result.draws({(labels[0], response): weights, (labels[1], response): -weights})

    (replication, gaps), (_, clean) = draws(runs), draws(single_runs(result.study)[0])
    if not len(gaps):
        return None
    variations = result.variations(labels[1].partition("\t")[0])
    if variations and len(clean) and (spread := replication.own(gaps).var()) > 0:
        variation = max(variations) if factor is None else variations[factor]
        share = min(replication.own(clean).var() / spread, 1)
        weight = share * replication.persistence + (1 - share) * variation.persistence
        replication = replication.of_factor(Variation(weight, variation.skewed and share < 1))
    return replication.estimate(gaps).within(result.limits(labels[0], response), CHANGE)


def _gains(result: Screening, keys: RemedyKeys) -> Iterator[Gain]:
    study, plain = result.study, keys.classifier
    (clean, *alone), labels = single_runs(study), (_label(plain, keys.remedy), plain)
    conditions: dict[str, tuple[np.ndarray, int | None]] = {
        study.plan.names[i]: (runs, i) for i, runs in enumerate(alone) if study.applies((i,), plain)
    }
    conditions |= {CLEAN: (clean, None), OVERALL: (_overall(study), None)}

    def mean(measure: str, runs: np.ndarray) -> float:
        return float(result.values(labels[0], measure)[runs > 0].mean())

    for measure in next(r for r in study.remedies if r.name == keys.remedy).responses:
        for name, (runs, factor) in conditions.items():
            change = _paired(result, measure.name, labels, runs, factor)
            harm = (
                None
                if factor is None
                else result.contrast(measure.name, {plain: runs - clean}, factor)
            )
            value = mean(measure.name, runs)
            rescues = not np.isnan(value) and _fails(result, plain, runs)
            yield Gain(
                plain,
                keys.remedy,
                name,
                measure,
                change,
                harm,
                value,
                mean(REJECTED, runs),
                rescues,
            )


def _fails(result: Screening, label: str, runs: np.ndarray) -> bool:
    failed = result.results[result.results.status == "failed"]
    return bool(runs[failed.run[failed.classifier == label] - 1].any())


def _rivals(result: Screening, found: Remedied, best: Gain) -> Iterator[str]:
    runs = best.measure.sign * _overall(result.study)
    for other in found.repairs(best.classifier, best.measure):
        if other.condition == OVERALL and other.remedy != best.remedy and other.benefit > 0:
            first, second = (_label(best.classifier, gain.remedy) for gain in (best, other))
            lead = _paired(result, best.measure.name, (first, second), runs)
            if not (lead and lead.low > 0):
                yield other.remedy


def _failures(result: Screening, fits: pd.DataFrame) -> dict[tuple[str, str], tuple[int, str]]:
    keys, plain = ["run", "replicate", "classifier"], result.results
    failed = fits[fits.status == "failed"].merge(plain.loc[plain.status == "ok", keys], on=keys)
    groups = failed.groupby(["classifier", "remedy"], sort=False).message
    return {key: (len(messages), messages.mode()[0]) for key, messages in groups}
