"""Beta scaling as the method page words it, trying every dispersion. Shares no code with spdoe."""

import numpy as np
from scipy.special import betainc, betaincinv


def try_every_n(memberships, truth):
    """Return the scaled memberships and each region's dispersion (NaN if it has none)."""
    corners = np.eye(memberships.shape[1])
    scaled, chosen = memberships.copy(), np.full(len(corners), np.nan)
    assigned = memberships.argmax(axis=1)
    for c in np.unique(assigned):
        m, y = memberships[assigned == c], truth[assigned == c]
        a, n, cr = m[:, c], len(m), np.mean(y == c)
        others = np.where(a[:, None] > 1 - 1e-6, 1.0, m) * (1 - corners[c])
        others /= others.sum(axis=1, keepdims=True)
        p, s = a.mean(), a.var(ddof=1) if n > 1 else 0
        nm = p * (1 - p) / s - 1 if s >= 1e-4 else 0
        if nm <= 0 or cr in (0, 1):
            v = np.clip(a - p + cr, 0, 1)
        else:
            u = betainc(p * nm, (1 - p) * nm, a)
            every = np.arange(max(1, int(min(n, nm))), int(max(n, nm)) + 1)[:, None]
            vs = np.nan_to_num(betaincinv(cr * every, (1 - cr) * every, u))
            trials = vs[..., None] * corners[c] + (1 - vs[..., None]) * others
            right = (trials.argmax(axis=2) == y).sum(axis=1)
            distance = np.linalg.norm(trials - corners[y], axis=2).mean(axis=1)
            distance[right < right.max()] = np.inf
            best = np.argmax(distance < distance.min() + 1e-12)
            v, chosen[c] = vs[best], every[best, 0]
        scaled[assigned == c] = v[:, None] * corners[c] + (1 - v[:, None]) * others
    return scaled, chosen


def random_memberships(rng, rows, classes, signal, sharpness, votes=None):
    """Draw memberships of any quality and confidence; with ``votes``, as a k-NN would give them."""
    truth = np.r_[np.arange(classes), rng.integers(classes, size=rows - classes)]
    scores = sharpness * (rng.normal(size=(rows, classes)) + signal * np.eye(classes)[truth])
    memberships = np.exp(scores - scores.max(axis=1, keepdims=True))
    memberships /= memberships.sum(axis=1, keepdims=True)
    if votes:
        memberships = rng.multinomial(votes, memberships) / votes
    return memberships, truth
