"""Time every catalogued plan of up to 128 runs, beside pydoe where it makes the same kind.

python -m benchmarks.plans
"""

from functools import partial
from time import perf_counter

import pydoe

from spdoe import design
from spdoe.design.fractions import _least_aberration


def fraction(k, runs):
    _least_aberration.cache_clear()
    return design.fractional_factorial(k, runs=runs)


def families():
    """Yield each family's name, and for each plan a label, our maker and pydoe's."""
    yield (
        "Plackett-Burman",
        [
            (f"{k} factors", partial(design.plackett_burman, k), partial(pydoe.pbdesign, k))
            for k in range(2, 112)
        ],
    )
    yield (
        "minimum-aberration fraction",
        [
            (
                f"{k} factors in {2**m} runs",
                partial(fraction, k, 2**m),
                # pydoe's search takes minutes from nine factors on.
                partial(pydoe.fracfact_opt, k, k - m) if k < 9 else None,
            )
            for m in range(2, 8)
            for k in range(m + 1, 2**m)
        ],
    )
    yield (
        "full factorial",
        [
            (f"{k} factors", partial(design.full_factorial, k), partial(pydoe.ff2n, k))
            for k in range(1, 8)
        ],
    )
    yield (
        "central-composite",
        [
            (
                f"{k} factors",
                partial(design.central_composite, k, resolution=5 if k > 6 else None),
                partial(pydoe.ccdesign, k) if k <= 6 else None,
            )
            for k in range(2, 9)
        ],
    )
    yield (
        "Box-Behnken",
        [
            (f"{k} factors", partial(design.box_behnken, k), partial(pydoe.bbdesign, k))
            for k in range(3, 10)
        ],
    )
    yield (
        "definitive screening",
        [
            (
                f"{k} factors",
                partial(design.definitive_screening, k),
                partial(pydoe.definitive_screening_design, k),
            )
            for k in range(3, 63)
        ],
    )


def seconds(make):
    start = perf_counter()
    make()
    return perf_counter() - start


if __name__ == "__main__":
    print(
        "| Family | Plans | Slowest | Seconds | pydoe's slowest, of the plans timed |\n"
        + "|---" * 5
        + "|"
    )
    for name, plans in families():
        worst, label = max((seconds(ours), label) for label, ours, _ in plans)
        peer = [seconds(theirs) for *_, theirs in plans if theirs]
        print(
            f"| {name} | {len(plans)} | {label} | {worst:.3f} | {max(peer):.3f}, of {len(peer)} |"
        )
