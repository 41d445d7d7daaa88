"""A comparison's resampling schemes: one for the ranking, and others for further estimates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spdoe.commands.compare.spec import CompareSpec
from spdoe.evaluation.sources import Tabular
from spdoe.evaluation.splitting import Bootstrap, KFold, LeaveOut, RandomHoldout


@dataclass(frozen=True)
class Scheme:
    """One way of resampling a table.

    Its replicates are numbered from 1. In k-fold they run through all folds of the first repeat,
    then those of the second, and so on.
    """

    name: str
    seed: int
    source: Tabular
    #: Everything that determines the splits. It goes into the cache keys of the fits.
    identity: dict[str, Any]
    repeats: int = 1
    folds: int = 1

    @property
    def count(self) -> int:
        return self.repeats * self.folds


def pool_of(table: Tabular) -> np.ndarray:
    """Return the positions of the rows available for resampling: all but those of a test file."""
    return np.arange(len(table.data.y) - table.data.test_rows)


def units_of(table: Tabular) -> np.ndarray:
    """Return the group of each row in `pool_of`, or the row's position if there are no groups."""
    return pool_of(table) if table.data.groups is None else table.data.groups[pool_of(table)]


def schemes(spec: CompareSpec, table: Tabular) -> dict[str, Scheme]:
    """Return every resampling scheme by name. ``spec`` must have its defaults filled in."""
    seed, pool, units, splitting = spec.seed, pool_of(table), units_of(table), table.splitting
    simulated = spec.data.simulate is not None and table.table is None
    stratified, repeats = spec.stratified or simulated, {spec.resampling: spec.repeats or 1}
    strata = table.data.y[pool] if stratified else np.zeros_like(table.data.y[pool])
    groups = None if table.data.groups is None else units

    def scheme(name: str, source: Tabular, repeats: int = 1, folds: int = 1, **more: Any) -> Scheme:
        identity = {"table": table.data.digest, "seed": seed, "stratified": stratified}
        identity |= {"scheme": name, "folds": folds} | more
        return Scheme(name, seed, source, identity, repeats, folds)

    held = table
    if splitting.facts.kind == "random":
        held = table.split_by(RandomHoldout(seed, strata, groups, splitting.share, "holdout"))
    share, folds = 0.0 if simulated else splitting.share, spec.folds or 2
    holdouts = splitting.facts.count or repeats.get("holdout", 1)
    kfold = table.split_by(KFold(seed, strata, groups, folds))
    listed = [
        scheme("apparent", table.only(pool, pool)),
        scheme("holdout", held, holdouts, share=share, **splitting.identity),
        scheme("kfold", kfold, repeats.get("kfold", 3), folds),
        scheme("loo", table.split_by(LeaveOut(units)), int(units.max()) + 1),
        scheme("bootstrap", table.split_by(Bootstrap(seed, units)), spec.bootstraps),
    ]
    return {scheme.name: scheme for scheme in listed}
