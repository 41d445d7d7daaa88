"""How often the tolerated share's interval holds the true share, and how wide it is."""

from argparse import ArgumentParser

import numpy as np
import pandas as pd

from benchmarks import real

#: No fault here depends on a median or a standard deviation, which would vary by test set.
FAULTS = ["blank", "sentinel=-999", "scale", "shuffle", "new-category"]
SMALL, LARGE = 2000, 12_000
SETTING = ["size", "case", "factor", "measure"]


def true_share(case, fault, measure):
    """Return the first share at which the population's loss reaches the limit, or else inf."""
    losses, limit = real.true_losses(case, fault, measure), case.limits[measure]
    if not (after := np.argmax(losses >= limit)):
        return np.inf
    return np.interp(limit, losses[after - 1 : after + 1], real.SHARES[after - 1 : after + 1])


def intervals(case, size, seed):
    """Return one test set's intervals and the true shares. A blank share becomes inf."""
    keys = {"columns": case.columns, "faults": FAULTS, "matters_if": case.limits}
    # The worst faults get all rows. With only one of them, the others can stop early.
    scan = real.scan(case.model, case.draw(size, seed), seed, worst=1, **keys).scan
    truth = [true_share(case, (r.fault, r.column, r.level), r.measure) for r in scan.itertuples()]
    shares = scan[["tolerated", "tolerated_low", "tolerated_high"]].fillna(np.inf)
    return shares.join(scan[["factor", "measure", "rows"]]).assign(
        size=size, case=str(case), study=f"{case} {size} {seed}", truth=truth
    )


def _setting(draws):
    """Compare a setting's median width with the estimates' central 95%. Open ends count as 1."""
    estimates, low, high = (draws[f"tolerated{end}"].clip(0, 1) for end in ("", "_low", "_high"))
    needed = np.ptp(np.quantile(estimates, [0.025, 0.975], method="median_unbiased"))
    ratio = (high - low).median() / needed if needed else np.nan
    return pd.Series({"truth": draws.truth.mean(), "covered": draws.covered.mean(), "ratio": ratio})


def _line(name, draws):
    ratios = draws.groupby(SETTING).apply(_setting).ratio
    low, middle, high = ratios.quantile([0.1, 0.5, 0.9])
    print(
        f"| {name} | {len(ratios)} | {real.with_error(draws.covered, draws.study)} | "
        f"{(draws.truth < draws.tolerated_low).mean():.1%} | "
        f"{middle:.2f} ({low:.2f} to {high:.2f}) |"
    )


def report(found):
    found["covered"] = found.truth.between(found.tolerated_low, found.tolerated_high)
    reached, never = found[found.truth <= 1], found[found.truth > 1]
    print("| Rows, measure | Settings | Coverage | Truth below it | Width over needed |")
    for (size, measure), draws in reached.groupby(["size", "measure"]):
        _line(f"{size:,}, {measure}", draws)
    for size, draws in reached.groupby("size"):
        _line(f"{size:,}, all", draws)
    _line("All", reached)
    early = reached[reached.rows < reached["size"]]
    print(f"Stopped early: {len(early)}, covered {real.with_error(early.covered, early.study)}")
    print(f"No share reaches the limit: covered {real.with_error(never.covered, never.study)}")
    settings = found.groupby(SETTING).apply(_setting)
    print(settings.nsmallest(8, "covered").to_string())
    print(settings[settings.truth <= 1].nlargest(8, "ratio").to_string())


def measured(seeds):
    sizes = [(case, SMALL) for case in real.every_case()]
    sizes += [(case, LARGE) for case in real.one_case_per_table()]
    return pd.concat([intervals(*each, s) for each in sizes for s in seeds], ignore_index=True)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0, help="the first draw's seed")
    given = parser.parse_args()
    if real.available():
        report(measured(range(given.seed, given.seed + given.draws)))


if __name__ == "__main__":
    main()
