"""Measure what `analyze` chooses by itself: its tests' level and power, and the best settings.

    python -m benchmarks.analyze_defaults tests [--studies 300] [--seed 100]
    python -m benchmarks.analyze_defaults best [--studies 100] [--seed 100]
    python -m benchmarks.analyze_defaults unclear [--studies 200] [--seed 100]

The first two also analyse each sheet with the keys that switch these choices off.
"""

import argparse
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import spdoe
from spdoe.analysis.inference import LEVEL
from tests.helpers import prepared

CUBE = pd.DataFrame(list(product([-1, 1], repeat=3)), columns=list("ABC"))
PLAN = {"factors": {name: [-1, 1] for name in "ABC"}, "responses": ["y"]}
PLAIN = {
    "block": "none",
    "whole_plot": "none",
    "analysis": {"drift": False},
    "responses": {"y": {"family": "normal"}},
}


def randomised(rng, copies=3):
    runs = pd.concat([CUBE] * copies).sample(frac=1, random_state=rng).reset_index(drop=True)
    return runs.assign(run_order=runs.index + 1, y=rng.normal(20, 1, len(runs)))


def with_days(rng, spread):
    runs = randomised(rng)
    return runs.assign(day=runs.index // 6, y=runs.y + rng.normal(0, spread, 4)[runs.index // 6])


def in_blocks(rng):
    runs = pd.concat([randomised(rng, 1).assign(block=b) for b in range(3)], ignore_index=True)
    return runs.assign(run_order=runs.index + 1, y=runs.y + rng.normal(0, 3, 3)[runs.block])


def drifting(rng):
    return randomised(rng).assign(y=lambda runs: runs.y + 0.3 * runs.run_order)


def split_plot(rng, settings):
    """Make a whole plot of four runs at each setting of A, with twice the noise between them."""
    plots = [
        CUBE[a == CUBE.A].sample(frac=1, random_state=rng).assign(y=rng.normal(20, 2))
        for a in settings
    ]
    runs = pd.concat(plots, ignore_index=True)
    return runs.assign(run_order=runs.index + 1, y=runs.y + rng.normal(0, 1, len(runs)))


def restarting(rng):
    runs = split_plot(rng, np.concatenate([rng.permutation([-1, 1]) for _ in range(4)]))
    return runs.assign(day=runs.index // 8, batch=runs.index // 4 % 2).drop(columns="run_order")


def plus(make, size):
    """Return a maker of sheets in which A has an effect of twice ``size``, or none."""
    return lambda rng, real: make(rng).assign(y=lambda runs: runs.y + real * size * runs.A)


def passes(copies):
    return lambda rng, real: randomised(rng, copies).assign(
        y=lambda runs: rng.binomial(1, expit(real * runs.A + runs.B / 2))
    )


SHEETS = {
    "Randomised, 24 runs": plus(randomised, 0.5),
    "Randomised, 16 runs": plus(lambda rng: randomised(rng, 2), 0.7),
    "Randomised, four equal days": plus(lambda rng: with_days(rng, 0), 0.5),
    "Randomised, four days that differ": plus(lambda rng: with_days(rng, 3), 0.5),
    "A column of three blocks": plus(in_blocks, 0.5),
    "A drift": plus(drifting, 0.5),
    "Six whole plots, A alternates": plus(lambda rng: split_plot(rng, [-1, 1] * 3), 3),
    "Eight whole plots in random order": plus(
        lambda rng: split_plot(rng, rng.permutation([-1, 1] * 4)), 3
    ),
    "Labels that restart each day": plus(restarting, 3),
    "0 or 1, 16 runs": passes(2),
    "0 or 1, 32 runs": passes(4),
}


def finds_a(plan, runs):
    if runs.y.nunique() == 1:
        return False
    experiment = prepared("analyze", plan, runs)._analysis.experiment
    model = experiment.responses[0].fitted_to(
        experiment.sheet, experiment.factors, experiment.block, None, experiment.plots
    )
    return model.tests[0,].p < LEVEL


def tests(studies, rng, only):
    print("| Sheet | False positives | Switched off | Power | Switched off |\n" + "|---" * 5 + "|")
    for label, make in SHEETS.items():
        if only not in label:
            continue
        plans = PLAN | ({"whole_plot": "batch"} if "restart" in label else {}), PLAN | PLAIN
        sheets = ([make(rng, real) for _ in range(studies)] for real in (0, 1))
        shares = [np.mean([finds_a(p, r) for r in each]) for each in sheets for p in plans]
        print(f"| {label} | {' | '.join(f'{x:.1%}' for x in shares)} |", flush=True)


def coded_plan(names, design, **keys):
    factors = {name: [-1.0, 1.0] for name in names}
    return {"factors": factors, "design": design, "responses": {"y": "maximize"}, **keys}


COMPOSITE = coded_plan("ABCDE", "central-composite")
SURFACES = {
    "Composite, 5 factors, no effect": (COMPOSITE, lambda x: 0 * x["A"]),
    "The same, one slope": (COMPOSITE, lambda x: x["A"]),
    "The same, reduced": (COMPOSITE | {"analysis": {"reduce": True}}, lambda x: x["A"]),
    "The same, five weak slopes": (COMPOSITE, lambda x: 0.4 * sum(x[f] for f in "ABCDE")),
    "Composite, 2 factors, a clear peak": (
        coded_plan("AB", "central-composite"),
        lambda x: x["A"] - 3 * x["A"] ** 2 - 3 * x["B"] ** 2,
    ),
    "Plackett-Burman, 12 factors, two active": (
        coded_plan("ABCDEFGHJKLM", {"type": "plackett-burman", "runs": 20}),
        lambda x: x["A"] + x["B"],
    ),
    "Ten categories, all equal": (
        {"factors": {"A": list("abcdefghij")}, "replicates": 3, "responses": {"y": "minimize"}},
        lambda x: 0.0,
    ),
}


def best(studies, rng, only):
    print("| Experiment | Coverage | Ignored | One run | Bias | Ignored | Width |")
    print("|---" * 7 + "|")
    for label, (plan, truth) in SURFACES.items():
        if only not in label:
            continue
        runs, found = spdoe.plan(plan).runs, []
        for _ in range(studies):
            sheet = runs.assign(y=50 + truth(runs) + rng.normal(0, 1, len(runs)))
            analysis = prepared("analyze", plan, sheet)._analysis
            if analysis.optimum is None:  # the reduced model has no term
                continue
            fit, point = analysis.fits[0], analysis.optimum.coded
            true = 50 + truth(dict(zip(plan["factors"], point, strict=True)))
            ours, raw = analysis.predict(fit, point) - true, fit.predict(point[None])[0] - true
            covered = [x[1] <= 0 <= x[2] for x in (ours, raw)] + [ours[3] < rng.normal() < ours[4]]
            found.append([*covered, ours[0], raw[0], np.ptp(ours[1:3]) / np.ptp(raw[1:3])])
        cells = "{:.1%} | {:.1%} | {:.1%} | {:+.2f} | {:+.2f} | {:.2f}"
        print(f"| {label} | {cells.format(*np.mean(found, axis=0))} |", flush=True)


def whole_numbers(draw, copies):
    """Return a maker of sheets whose results depend on B and C."""
    return lambda rng: randomised(rng, copies).assign(y=lambda r: draw(rng, r.B, r.C))


def score(middle, slope, noise, low, high):
    return lambda rng, b, c: rng.normal(middle + slope * (b + c / 2), noise).round().clip(low, high)


def events(mean, slope):
    return lambda rng, b, c: rng.poisson(mean * np.exp(slope * (b + c / 2)))


def read_often(rng, copies, spread, *, in_order=False):
    """Make four neighbouring rows for each run, with noise of ``spread`` between the runs."""
    runs = randomised(rng, copies).drop(columns="run_order")
    runs = runs.assign(y=20 + runs.B + spread * (runs.y - 20))
    runs = runs.sort_values(list("ABC")) if in_order else runs
    rows = runs.loc[runs.index.repeat(4)].reset_index(drop=True)
    return rows.assign(y=rows.y + rng.normal(0, 1, len(rows)))


DRAWS = {
    "Score of 1 to 9, noise 0.8": score(5, 2, 0.8, 1, 9),
    "Score of 1 to 9, noise 1.5": score(5, 1.5, 1.5, 1, 9),
    "Score of 0 to 5, noise 1": score(2.5, 1, 1, 0, 5),
    "Successes out of ten": lambda rng, b, c: rng.binomial(10, expit(2 * b + 1.2 * c)),
    "Events, mean 3, weak effects": events(3, 0.2),
    "Events, mean 5, strong effects": events(5, 0.7),
}
UNCLEAR = {
    f"{label}, {8 * copies} runs": whole_numbers(draw, copies)
    for label, draw in DRAWS.items()
    for copies in (2, 3)
} | {
    "Readings of 16 runs that differ much": lambda rng: read_often(rng, 2, 3),
    "Readings of 16 runs that differ little": lambda rng: read_often(rng, 2, 0.7),
    "Readings of 16 runs in standard order": lambda rng: read_often(rng, 2, 3, in_order=True),
    "Readings of 8 runs": lambda rng: read_often(rng, 1, 3),
    "Four true replicates in standard order": lambda rng: read_often(rng, 1, 0, in_order=True),
}


def unclear(studies, rng, only):
    print("| Sheet | Refused | False positives | Misses | Coverage if answered |")
    print("|---" * 5 + "|")
    for label, make in UNCLEAR.items():
        if only not in label:
            continue
        sheets, found = [make(rng) for _ in range(studies)], []
        true = pd.concat(sheets).query("B == 1 and C == 1").y.mean()
        for sheet in sheets:
            with suppress(spdoe.InputError):
                fit = prepared("analyze", PLAN, sheet)._analysis.fits[0]
                _, low, high, *_ = fit.predict(np.ones((1, 3)))[0]
                found.append([fit.model.tests[0,].p < LEVEL, not low <= true <= high])
        false, misses = np.reshape(found, (-1, 2)).sum(axis=0)
        cells = [f"{x / studies:.1%}" for x in (studies - len(found), false, misses)]
        covered = f"{1 - misses / len(found):.0%}" if found else ""
        print(f"| {label} | {' | '.join(cells)} | {covered} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tests", "best", "unclear"])
    parser.add_argument("--studies", type=int)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--only", default="", help="words in the labels of the rows to run")
    options = parser.parse_args()
    parts = {"tests": (tests, 300), "best": (best, 100), "unclear": (unclear, 200)}
    run, studies = parts[options.part]
    with threadpool_limits(1):
        run(options.studies or studies, np.random.default_rng(options.seed), options.only)


if __name__ == "__main__":
    main()
