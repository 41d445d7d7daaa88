"""Combine each row's evidence with the past (thesis, section 7.3). Everything is in logs."""

from dataclasses import dataclass

import numpy as np

from spdoe.sequence.states import UNKNOWN, States

DECODERS = {
    "static": "the largest membership",
    "et": "the larger of the last predicted state and its successor",
    "wet": "the same, weighted by the transition probabilities",
    "sop": "the sum over all paths",
    "mpp": "the most probable path so far",
}
#: These compare memberships. The others take evidence: memberships over the classifier's prior.
ON_MEMBERSHIPS = ("static", "et")


def floored_log(memberships: np.ndarray) -> np.ndarray:
    """A 0 counts as very unlikely, so that some path always survives."""
    return np.log(np.maximum(memberships, 1e-300))


@dataclass(frozen=True)
class Chain:
    transitions: np.ndarray
    #: The belief about a first row whose predecessor is unknown.
    frequencies: np.ndarray

    @classmethod
    def of(cls, states: States) -> "Chain":
        return cls(states.transitions, states.frequencies)


class Filter:
    """A decoder's memory. Scores have the states on their last axis, and any axes before it."""

    def __init__(self, chain: Chain, decoder: str, start: int) -> None:
        self._decoder = decoder
        with np.errstate(divide="ignore"):
            self._moves, first = np.log(chain.transitions), np.log(chain.frequencies)
        if decoder == "et":  # on a tie it stays
            leaving = np.where(chain.transitions > 0, -1e-9, -np.inf)
            np.fill_diagonal(leaving, 0)
            self._moves, first = leaving, np.zeros(len(first))
        self._expected = first if start == UNKNOWN else self._moves[start]

    def step(self, scores: np.ndarray) -> np.ndarray:
        """Return the states' scores after one more row, the best at 0."""
        if self._decoder == "static":
            return scores - scores.max(axis=-1, keepdims=True)
        now = self._expected + scores
        now -= np.maximum.reduce(now, axis=-1, keepdims=True)
        if self._decoder in ("et", "wet"):
            self._expected = self._moves[now.argmax(axis=-1)]
        else:
            join = np.logaddexp if self._decoder == "sop" else np.maximum
            self._expected = join.reduce(now[..., None] + self._moves, axis=-2)
        return now

    def run(self, scores: np.ndarray) -> np.ndarray:
        """Step through the first axis."""
        if self._decoder == "static":
            return self.step(scores)
        found = np.empty_like(scores)
        for t, row in enumerate(scores):
            found[t] = self.step(row)
        return found
