"""What early stopping saves and changes, against a run of the default scan on all rows."""

from argparse import ArgumentParser
from unittest.mock import patch

import pandas as pd

from benchmarks import real


def verdicts(case, seed):
    """Return each fault's rows, its largest loss as a multiple of the limit, and its verdict."""
    result = real.scan(case.model, case.population, seed, matters_if=case.limits)
    scan = result.scan.assign(serious=result.scan.tolerated.notna())
    losses = scan.worst_change.where(scan.measure == "raw_Brier", -scan.worst_change)
    by_fault = scan.assign(severity=losses / scan.measure.map(case.limits)).groupby("factor")
    found = by_fault[["rows", "severity", "serious"]].max()
    return found.assign(worst=found.index.isin(result.summary["worst"]))


def compared(case, seed):
    # Both runs take the rows in the same blocks, so random faults draw the same numbers.
    with patch("spdoe.commands.stress.fit._is_settled", return_value=False):
        whole = verdicts(case, seed)
    assert whole.rows.isin([0, len(case.population)]).all()
    return whole.join(verdicts(case, seed).add_suffix("_early")).assign(case=str(case))


def _line(name, faults):
    agree, double = faults.serious == faults.serious_early, faults[faults.severity >= 2]
    print(
        f"| {name} | {len(faults)} | {faults.serious.sum()} | {agree.sum()} | "
        f"{(~double.serious_early).sum()} of {len(double)} | "
        f"{(faults.worst & faults.worst_early).sum()} of {faults.worst.sum()} | "
        f"{1 - faults.rows_early.sum() / faults.rows.sum():.0%} |",
        flush=True,
    )


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed, found = parser.parse_args().seed, []
    print("| Table | Faults | Serious | Same verdict | Missed at twice | Same worst | Rows saved |")
    for table in real.available():
        found.append(pd.concat(compared(real.case_of(table, m), seed) for m in real.MODELS))
        _line(table, found[-1])
    if found:
        _line("All", faults := pd.concat(found))
        differ = (faults.serious != faults.serious_early) | (faults.worst != faults.worst_early)
        print(faults[differ].to_string())


if __name__ == "__main__":
    main()
