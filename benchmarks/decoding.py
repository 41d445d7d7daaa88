"""Time the decoders on long series, beside hmmlearn's compiled forward pass if it is installed.

python -m benchmarks.decoding
"""

from importlib.util import find_spec
from time import perf_counter

import numpy as np

import spdoe

STUDY = {
    "cycle": [0, 1, 2, 3],
    "simulate": {"cycles": 52_000, "means": {0: [0, 0], 1: [1.5, 0], 2: [1.5, 1.5], 3: [0, 1.5]}},
}


def timed(work, *args):
    start = perf_counter()
    return work(*args), perf_counter() - start


def peer(model, X, y):
    from hmmlearn.hmm import GaussianHMM

    means = model.estimator_.means_
    hmm = GaussianHMM(4, covariance_type="tied")
    hmm.startprob_, hmm.transmat_, hmm.means_ = np.full(4, 0.25), model.transitions_, means
    hmm.covars_ = np.cov((X - means[y]).T)
    return hmm.score


if __name__ == "__main__":
    series = spdoe.simulate_series(STUDY)
    X, y = series[["x1", "x2"]].to_numpy(), series.state.to_numpy()
    print(
        "| Decoder | 100,000 steps | 1,000,000 steps | Error, first and last 100,000 |\n"
        + "|---" * 4
        + "|"
    )
    for decoder in ("static", "et", "wet", "mpp", "sop"):
        model = spdoe.DynamicClassifier(cycle=STUDY["cycle"], decoder=decoder).fit(
            X[:20_000], y[:20_000]
        )
        (_, short), (found, long) = (timed(model.predict_proba, X[:n]) for n in (10**5, 10**6))
        assert np.allclose(found.sum(axis=1), 1)
        wrong = found.argmax(axis=1) != y[: 10**6]
        print(
            f"| {decoder} | {short:.2f} s | {long:.2f} s | {wrong[: 10**5].mean():.3f}, "
            f"{wrong[-(10**5) :].mean():.3f} |"
        )
    if find_spec("hmmlearn"):
        times = (timed(peer(model, X, y), X[:n])[1] for n in (10**5, 10**6))
        print("| hmmlearn, likelihood only |", " | ".join(f"{t:.2f} s" for t in times), "| |")
