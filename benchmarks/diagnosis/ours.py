"""Run `spdoe.diagnose` with its defaults on a batch without labels, and judge its causes."""

import warnings
from time import process_time

import spdoe
from benchmarks.diagnosis.cases import LIMIT

#: An interval of no width still covers a value that differs from it by rounding.
_ROUNDING = 1e-9


def _words(cause):
    change = cause.changes.get("roc_auc")
    words = [cause.fault, "+".join(cause.columns)]
    if cause.level is not None:
        words.append(f"level {cause.level}")
    if cause.share:
        words.append(f"in {cause.share.value:.0%}")
    if change:
        words.append(f"{change.value:+.3f} [{change.low:+.3f}, {change.high:+.3f}]")
    return " ".join([*words, cause.error]).strip()


def _coverage(faults, planted):
    """Count the planted damages that spdoe names, and those whose change its interval covers."""
    counts = dict.fromkeys(["named", "covered", "named_in_pool", "covered_in_pool", "missed"], 0)
    for one in planted:
        named = (f for f in faults if set(f.columns) & set(one["columns"]) and f.changes)
        if (fault := next(named, None)) is None:
            counts["missed"] += one["change"] < -LIMIT
            continue
        bounds = fault.changes["roc_auc"]
        for suffix, truth in (("", one["change"]), ("_in_pool", one["pool_change"])):
            if truth is not None:
                counts[f"named{suffix}"] += 1
                counts[f"covered{suffix}"] += (
                    bounds.low - _ROUNDING <= truth <= bounds.high + _ROUNDING
                )
    return {f"causes_{name}": count for name, count in counts.items()}


def _read(result, planted):
    (found,) = result.diagnoses.values()
    faults = [cause for cause in found.causes if cause.fault != "population"]
    expected, cost = found.expected.get("roc_auc"), found.cost.get("roc_auc")
    oddities = sorted(found.oddities, key=lambda oddity: oddity.changes.get("roc_auc", 0))
    # Without a fault, the report points to a column only if it is odd.
    suspects = [fault.columns[0] for fault in faults] + [oddity.column for oddity in oddities]
    return _coverage(faults, planted) | {
        "spdoe_auc": expected and expected.value,
        "spdoe_low": expected and expected.low,
        "spdoe_high": expected and expected.high,
        "spdoe_change": cost and cost.value,
        "spdoe_first": next(iter(suspects), ""),
        "spdoe_alarm": not result.passed,
        "spdoe_unexplained": bool(found.unexplained),
        "spdoe_reasons": " ".join(found.unexplained),
        "spdoe_causes": "; ".join(map(_words, found.causes)),
        "spdoe_oddities": "; ".join(
            f"{oddity.column} {oddity.changes.get('roc_auc', 0):+.3f}" for oddity in oddities
        ),
        "spdoe_gap": found.gap,
        "spdoe_allowed_gap": found.allowed_gap,
        "spdoe_effective_rows": found.effective_rows,
        "spdoe_error": found.error,
    }


def answer(model, reference, batch, planted):
    """Return spdoe's answers. If it fails, that counts as an alarm without an estimate."""
    start = process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            result = spdoe.diagnose(model, reference, batch, "y", jobs=1)
    except Exception as error:
        failure = {"spdoe_alarm": True, "spdoe_unexplained": False, "spdoe_error": repr(error)}
        return failure | _coverage([], planted)
    return _read(result, planted) | {"spdoe_seconds": process_time() - start}
