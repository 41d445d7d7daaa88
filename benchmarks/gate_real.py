"""How often a requirement passes on real tables, when its limit is the true worst loss."""

from argparse import ArgumentParser
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks import real

SMALL, LARGE = 1000, 12_000
#: The standard deviation of a random model's noise, on the logarithms of its probabilities.
NOISE = 0.5
#: The true loss of a random or normalising model is averaged over so many test sets.
_TEST_SETS = 400


def _logs(probabilities):
    return np.log(probabilities + 0.001)


def noise_by_row(logs, case, rng):
    return logs + rng.normal(0, NOISE, logs.shape)


def noise_by_call(logs, case, rng):
    return logs + rng.normal(0, NOISE, logs[..., :1, :].shape)


def normalised(logs, case, rng):
    """Give each class's scores in a batch the mean and the spread that they have on clean rows."""
    mean, spread = _usual_scores(case)
    centred = logs - logs.mean(axis=-2, keepdims=True)
    return mean + spread * centred / (centred.std(axis=-2, keepdims=True) + 1e-9)


@cache
def _usual_scores(case):
    return _logs(case.clean).mean(axis=0), _logs(case.clean).std(axis=0)


class Adjusted:
    """A case's model, with one of the functions above applied to its scores."""

    def __init__(self, case, adjust, seed):
        self.case, self.adjust, self.rng = case, adjust, np.random.default_rng(seed)
        self.classes_ = case.model.classes_

    def predict_proba(self, X):
        logs = _logs(self.case.model.predict_proba(X))
        return softmax(self.adjust(logs, self.case, self.rng), axis=1)


@cache
def adjusted_loss(case, fault, adjust):
    """Return an adjusted model's worst loss in the Brier score, on test sets of `SMALL` rows."""
    rng = np.random.default_rng(0)
    rows = rng.integers(len(case.population), size=(_TEST_SETS, SMALL))
    clean, faulty = (_logs(p)[rows] for p in (case.clean, *real.faulty(case, fault)))
    truth = np.eye(clean.shape[-1])[case.population.y.to_numpy()[rows]]
    places, shares = rng.random((*rows.shape, 1)), np.linspace(0, 1, 21)
    if adjust is not normalised:
        # The expected loss is then linear in the share, and the same for both kinds of noise.
        adjust, shares = noise_by_row, (0, 1)

    def brier(share):
        logs = adjust(np.where(places < share, faulty, clean), case, np.random.default_rng(1))
        return np.square(softmax(logs, axis=-1) - truth).sum(axis=-1).mean()

    scores = list(map(brier, shares))
    return max(scores) - scores[0]


def _faults(case):
    first, second, _ = case.columns
    return [(k, c, x) for k, x in (("blank", 1.0), ("sentinel", -999)) for c in (first, second)]


def alone(case, seed):
    """Return the model, the measure and each fault's true worst loss."""
    measure = real.MEASURES[seed % len(real.MEASURES)]
    return case.model, measure, {f: real.true_losses(case, f, measure).max() for f in _faults(case)}


def against(case, seed):
    measure = real.MEASURES[seed % len(real.MEASURES)]
    other = real.case_of(case.table, [kind for kind in real.MODELS if kind != case.kind][seed % 2])
    losses = {
        fault: (
            real.true_curve(other, fault, measure) - real.true_curve(case, fault, measure)
        ).max()
        for fault in _faults(case)
    }
    return case.model, measure, losses, other.model


def adjusted(adjust, case, seed):
    """Such a model takes many passes, so each study tests only one kind of fault."""
    faults = _faults(case)[2:] if seed % 2 else _faults(case)[:2]
    losses = {fault: adjusted_loss(case, fault, adjust) for fault in faults}
    return Adjusted(case, adjust, seed), "raw_Brier", losses


def outcomes(rows, seed, model, measure, losses, other=None):
    """Test one requirement for each fault that does harm, at that fault's true worst loss."""
    if not (losses := {fault: loss for fault, loss in losses.items() if loss > 1e-9}):
        return None
    names = [f"{kind} {column}" for kind, column, _ in losses]
    keys = {
        "faults": sorted({"sentinel=-999" if kind == "sentinel" else kind for kind, *_ in losses}),
        "columns": sorted({column for _, column, _ in losses}),
        "require": [
            {"measure": measure, "under": name, "loses_at_most": float(loss)}
            | ({} if other is None else {"against": "other"})
            for name, loss in zip(names, losses.values(), strict=True)
        ],
    } | ({} if other is None else {"against": {"other": {"fitted": other}}})
    # The worst faults get all rows. With only one of them, the others can stop early.
    result = real.scan(model, rows, seed, measures=[measure], worst=1, **keys)
    early = result.scan.groupby("factor").rows.max()[names].to_numpy() < len(rows)
    status = result.requirements.status.to_numpy()
    return pd.DataFrame({"fault": names, "measure": measure, "status": status, "early": early})


SCENARIOS = {
    "One model, small": (alone, SMALL),
    "One model, large": (alone, LARGE),
    "Against another, small": (against, SMALL),
    "Against another, large": (against, LARGE),
    "Noise by row": (partial(adjusted, noise_by_row), SMALL),
    "Noise by call": (partial(adjusted, noise_by_call), SMALL),
    "Normalised in its batch": (partial(adjusted, normalised), SMALL),
}


def measured(scenario, seeds):
    (planned, size), found = SCENARIOS[scenario], []
    for (number, case), seed in product(enumerate(real.every_case()), seeds):
        # Each study has its own rows, so that those of a table's models are independent.
        study = 1000 * seed + number
        if (each := outcomes(case.draw(size, study), study, *planned(case, seed))) is not None:
            found.append(each.assign(case=str(case), study=study))
    return pd.concat(found, ignore_index=True)


def report(scenario, found):
    passed, failed = (real.with_error(found.status == s, found.study) for s in ("passed", "failed"))
    print(f"| {scenario} | {len(found)} | {passed} | {failed} |", flush=True)
    assert not (found.status == "unmeasured").any()


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0, help="the first draw's seed")
    given = parser.parse_args()
    print("| Model | Requirements | Passed | Failed |")
    for scenario in SCENARIOS if real.available() else ():
        report(scenario, measured(scenario, range(given.seed, given.seed + given.draws)))


if __name__ == "__main__":
    main()
