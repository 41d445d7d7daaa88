"""Run `spdoe.diagnose` with its defaults on a batch without labels, and judge its causes."""

import warnings
from time import process_time

import spdoe
from benchmarks.diagnosis.cases import LIMIT
from spdoe.commands.diagnose.result import DiagnoseResult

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


def _failure(error, planted):
    """A failure counts as an alarm without an estimate."""
    failure = {"spdoe_alarm": True, "spdoe_unexplained": False, "spdoe_error": error}
    return _coverage([], planted) | failure


def _read(result: DiagnoseResult, planted: list[dict]) -> dict:
    # The report's own source is read, since the result's tables leave out the reasons.
    (judged,) = result._summary.result.batches
    if (found := judged.diagnosis) is None:
        return _failure(judged.error or judged.failure, planted)
    faults = judged.faults
    expected, cost = (judged.values(kind).get("roc_auc") for kind in ("expected", "cost"))
    oddities = sorted(found.oddities, key=lambda oddity: oddity.changes.get("roc_auc", 0))
    # Without a fault, the report points to a column only if it is odd.
    suspects = [fault.columns[0] for fault in faults] + [oddity.column for oddity in oddities]
    # spdoe's own order also heeds other measures, whereas harm here means a loss of AUC.
    by_auc = [(f.changes["roc_auc"].value, f.columns[0]) for f in faults if f.changes]
    by_auc += [(oddity.changes.get("roc_auc", 0), oddity.column) for oddity in oddities]
    return _coverage(faults, planted) | {
        "spdoe_auc": expected and expected.value,
        "spdoe_low": expected and expected.low,
        "spdoe_high": expected and expected.high,
        "spdoe_change": cost and cost.value,
        "spdoe_first": next(iter(suspects), ""),
        "spdoe_first_by_auc": min(by_auc)[1] if by_auc else "",
        "spdoe_alarm": not result.passed,
        "spdoe_status": judged.status,
        "spdoe_exceeded": " ".join(judged.exceeded),
        "spdoe_unexplained": bool(found.unexplained),
        "spdoe_reasons": " ".join(found.unexplained),
        "spdoe_causes": "; ".join(map(_words, judged.causes)),
        "spdoe_oddities": "; ".join(
            f"{oddity.column} {oddity.changes.get('roc_auc', 0):+.3f}" for oddity in oddities
        ),
        "spdoe_gap": found.gap,
        "spdoe_allowed_gap": found.allowed_gap,
        "spdoe_effective_rows": found.effective_rows,
        "spdoe_error": found.error,
    }


def answer(model, reference, batch, planted):
    start = process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            result = spdoe.diagnose(model, reference, batch, "y", jobs=1)
    except Exception as error:
        return _failure(repr(error), planted)
    return _read(result, planted) | {"spdoe_seconds": process_time() - start}
