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
