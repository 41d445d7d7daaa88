"""Time beta scaling against trying every dispersion with vectorised scipy, on one thread.

python -m benchmarks.scaling
"""

from functools import partial
from timeit import timeit

import numpy as np
from threadpoolctl import threadpool_limits

from spdoe import BetaScaler
from tests.plain_scaling import random_memberships, try_every_n

ROWS, CLASSES = 3000, 6
#: Signal and sharpness of the memberships: from a poor classifier to a good, confident one.
CASES = [(0.5, 1), (1, 1), (1.5, 1.5), (2, 0.2), (2, 2), (3, 1), (3, 3)]


def main():
    print("| CR | Mean top membership | spdoe | Every N | Times faster | Largest difference |")
    print("|---" * 6 + "|")
    for case in CASES:
        m, y = random_memberships(np.random.default_rng(1), ROWS, CLASSES, *case)
        ours, plain = partial(BetaScaler().fit_transform, m, y), partial(try_every_n, m, y)
        # The two take turns, so that both meet the same spells of a busy machine.
        turns = [[timeit(run, number=1) for run in (ours, plain)] for _ in range(7)]
        fast, slow = np.min(turns, axis=0)
        print(
            f"| {np.mean(m.argmax(axis=1) == y):.2f} | {m.max(axis=1).mean():.2f} "
            f"| {1000 * fast:.0f} ms | {1000 * slow:,.0f} ms | {slow / fast:.0f} "
            f"| {np.abs(ours() - plain()[0]).max():.0e} |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
