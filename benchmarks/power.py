"""Set the power that `spdoe design` states beside how often `spdoe analyze` finds the effect.

    python -m benchmarks.power

It also counts how often the search for interactions gives a lead where there are none.
"""

import numpy as np
from joblib import Parallel, delayed

import spdoe
from spdoe.analysis.regression import Regression
from spdoe.design.terms import is_square

DRAWS, SEARCHES = 10_000, 200
PLANS = {
    "Plackett-Burman, 7 in 12": (7, {"type": "plackett-burman", "runs": 12}),
    "full, 4 in two blocks": (4, {"type": "full", "blocks": 2}),
    "central-composite, 3": (3, {"type": "central-composite"}),
    "Box-Behnken, 3": (3, {"type": "box-behnken"}),
    "definitive, 6": (6, {"type": "definitive"}),
    "I-optimal, 3 in 14": (3, {"type": "optimal", "runs": 14, "criterion": "I"}),
}


def plan_of(k, design):
    factors = {name: [-1, 1] for name in "ABCDEFG"[:k]}
    return {"design": design, "factors": factors, "power": {"effect": 1.5, "noise": 1}}


def power(name):
    plan, rng, lines = plan_of(*PLANS[name]), np.random.default_rng(0), []
    stated, sheet = spdoe.plan(plan).summary["terms"], spdoe.plan(plan)._sheet
    coding, coded = sheet.quality.coding, sheet.quality.coded
    for term in {(len(term), is_square(term)): term for term in sheet.terms}.values():
        mean = coding.matrix(coded, [term])[:, 1] * (1.5 if is_square(term) else 0.75)
        draws = rng.normal(mean, 1, (DRAWS, len(mean)))
        found = np.mean(
            [Regression(coding, coded, sheet.terms, y).tests[term].p < 0.05 for y in draws]
        )
        label = coding.spell(term)
        lines.append(f"| {name} | {label} | {stated[label]['power']:.3f} | {found:.3f} |")
    return "\n".join(lines)


def leads(interaction):
    plan, rng, found = plan_of(*PLANS["Plackett-Burman, 7 in 12"]), np.random.default_rng(0), []
    runs = spdoe.plan(plan).runs
    for _ in range(SEARCHES):
        mean = 2 * runs.A + 1.5 * runs.B + interaction * runs.A * runs.B
        limits = spdoe.analyze(plan, runs.assign(y=rng.normal(mean))).summary["limits"]
        text = "".join(limit["text"] for limit in limits if "prefers" in limit["text"])
        found.append((bool(text), "A:B" in text))
    given, right = np.mean(found, axis=0)
    return f"A:B of {interaction}: a lead in {given:.1%}, naming A:B in {right:.1%}"


if __name__ == "__main__":
    print("| Plan | Term | Stated | Found |\n|---|---|---|---|")
    work = [*(delayed(power)(name) for name in PLANS), *(delayed(leads)(x) for x in (0, 1.5))]
    print(*Parallel(n_jobs=-1)(work), sep="\n")
