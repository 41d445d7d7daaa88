"""Random numbers keyed by seed, replicate and purpose."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Streams:
    """The random numbers of one replicate.

    No run number or worker enters the key. The runs of a replicate therefore share their draws,
    and a result depends on nothing but its own settings.
    """

    seed: int
    replicate: int
    prefix: str = ""

    def __call__(self, purpose: str) -> np.random.Generator:
        key = (self.replicate, *(self.prefix + purpose).encode())
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def apart(self, name: str) -> "Streams":
        """Return streams for the same purposes, whose numbers are independent of these."""
        return replace(self, prefix=f"{self.prefix}{name}/")

    def integer(self, purpose: str) -> int:
        """Return a ``random_state`` for scikit-learn."""
        return int(self(purpose).integers(2**31 - 1))


def uniform_by_row(rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
    """Return a number between 0 and 1 for each row, which no other row in ``rows`` affects.

    NumPy's generators would have to draw for every row up to the last. This jumps to each row's
    place in a SplitMix64 sequence, which ``rng`` starts.
    """
    z = rng.integers(2**64, dtype=np.uint64) + rows.astype(np.uint64) * 0x9E3779B97F4A7C15
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return (((z ^ (z >> 31)) >> 12) + 0.5) / 2**52
