"""The resampling schemes of a comparison: the one that ranks, and those of further estimates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spdoe.evaluation.sources import Tabular
from spdoe.evaluation.splitters import Bootstrap, KFold, LeaveOut, RandomHoldout
from spdoe.studies.compare.spec import CompareSpec


@dataclass(frozen=True)
class Scheme:
    """Its replicates count from 1, and in k-fold run through a repeat's folds."""

    name: str
    seed: int
    source: Tabular
    #: What its splits depend on.
    identity: dict[str, Any]
    repeats: int = 1
    folds: int = 1

    @property
    def count(self) -> int:
        return self.repeats * self.folds


def pool_of(table: Tabular) -> np.ndarray:
    """Return the rows that are not a test file's."""
    return np.arange(len(table.data.y) - table.data.test_rows)


def units_of(table: Tabular) -> np.ndarray:
    """Return, for each row of the pool, its group or else its own number."""
    return pool_of(table) if table.data.groups is None else table.data.groups[pool_of(table)]


def schemes(spec: CompareSpec, table: Tabular) -> dict[str, Scheme]:
    """``spec`` has its defaults filled in."""
    seed, pool, units, splitting = spec.seed, pool_of(table), units_of(table), table.splitting
    simulated = spec.data.simulate is not None and table.table is None
    stratified, repeats = spec.stratified or simulated, {spec.resampling: spec.repeats or 1}
    strata, groups = table.data.y[pool] * stratified, None if table.data.groups is None else units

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
