"""Draw the batches, work out their true AUCs, and keep both in a folder.

A setting is a table with a model and a split of its own. Its folder holds `model.pkl`,
`cases.json`, and a Parquet file for the reference and for each batch. These have the class in y and
the model's probability in p.
"""

import json
from functools import cache
from itertools import cycle, permutations
from zlib import crc32

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.diagnosis import damage, shifts
from benchmarks.diagnosis.tables import TABLES, random_split, split_in_time
from benchmarks.real import MODELS, pipeline

#: The loss of AUC that matters, by spdoe's default.
LIMIT = 0.02
#: So many rows of the pool show whether a column matters and whether damage does harm.
JUDGED_ROWS = 5000
#: The number of batches of each family, for each table and model.
COUNTS = {
    "clean": 4,
    "shifted": 4,
    "known": 10,
    "shuffle": 2,
    "several": 2,
    "on-shift": 3,
    "decoy": 3,
    "unknown": 5,
}
FAMILIES = (*COUNTS, "later")
#: The families without damage.
SOUND = ("clean", "shifted", "later")


class Setting:
    """A fitted model and its reference. It writes batches to its folder, and lists them."""

    def __init__(self, folder, table, kind, training, reference):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.X, self.cases = folder, training.drop(columns="y"), []
        self.model = pipeline(kind).fit(self.X, training.y)
        self.common = {"table": table, "model": kind, "reference_auc": self.auc(reference)}
        joblib.dump(self.model, folder / "model.pkl")
        self._write("reference", reference)

    def _probabilities(self, rows):
        return self.model.predict_proba(rows[self.X.columns])[:, 1]

    def _write(self, name, rows):
        rows = rows.assign(p=self._probabilities(rows))
        rows.to_parquet(self.folder / f"{name}.parquet", index=False)

    def auc(self, rows):
        return roc_auc_score(rows.y, self._probabilities(rows))

    def parts(self, rows, damages):
        """Return each damage's part in the change of the AUC: its mean over all their orders."""
        auc = cache(lambda present: self.auc(_damaged(rows, [damages[i] for i in present])))
        steps = [[] for _ in damages]
        for order in permutations(range(len(damages))):
            for place, i in enumerate(order):
                before = frozenset(order[:place])
                steps[i].append(auc(before | {i}) - auc(before))
        return [float(np.mean(step)) for step in steps]

    def add(self, family, rows, shift="", damages=(), pool=None):
        """Add a batch. If it is a random sample of a pool, the costs there are noted too."""
        name, batch = f"{family}-{len(self.cases)}", _damaged(rows, damages)
        self._write(name, batch)
        in_pool = [None] * len(damages) if pool is None else self.parts(pool, damages)
        planted = [
            vars(one) | {"change": change, "pool_change": pool_change}
            for one, change, pool_change in zip(
                damages, self.parts(rows, damages), in_pool, strict=True
            )
        ]
        truth = {"undamaged_auc": self.auc(rows), "true_auc": self.auc(batch), "planted": planted}
        case = {"case": name, "family": family, "rows": len(rows), "shift": shift}
        self.cases.append(self.common | case | truth)

    def close(self):
        (self.folder / "cases.json").write_text(json.dumps(self.cases, indent=1))


def _damaged(rows, damages):
    for one in damages:
        rows = one.apply(rows)
    return rows


class Planter:
    """Chooses damage. It judges harm on the pool, so that no batch is chosen for its own noise."""

    def __init__(self, setting, pool, rng):
        pool = pool[:JUDGED_ROWS]
        self.setting, self.pool, self.rng = setting, pool, rng
        self.clean = setting.auc(pool)
        losses = {
            name: self.clean - setting.auc(pool.assign(**{name: rng.permutation(pool[name])}))
            for name in setting.X
        }
        self.importance = pd.Series(losses).clip(lower=0)
        # Four fifths of the weight follow the importance, and the rest is spread evenly.
        self.weights = self.importance + self.importance.mean() / 4
        self.known = cycle(rng.permutation(list(damage.KNOWN)).tolist())
        self.unknown = cycle(rng.permutation(list(damage.UNKNOWN)).tolist())

    def loss(self, one):
        return self.clean - self.setting.auc(one.apply(self.pool))

    def is_gross(self, one):
        """Say whether the damage hits all rows, and changes the value in most."""
        name = one.columns[0]
        same = one.apply(self.pool)[name].eq(self.pool[name]) | self.pool[name].isna()
        return one.share == 1 and same.mean() < 0.5

    def draw(self, kinds, weights):
        """Return damage of the next kind that suits one of the columns."""
        drawn = (damage.draw(kind, self.setting.X, weights, self.rng) for kind in kinds)
        return next(filter(None, drawn))

    def first(self, tries, draw, wanted):
        """Draw until the damage is as wanted or the tries are used up."""
        for _ in range(tries):
            if wanted(one := draw()):
                break
        return one

    def several(self):
        damages, weights = [], self.weights
        for _ in range(self.rng.integers(2, 4)):
            damages.append(self.draw(self.known, weights))
            weights = weights.drop(list(damages[-1].columns))
        return damages

    def with_decoy(self):
        """Return harmful damage in some of the rows, and harmless damage in all of them."""
        harmful = self.first(
            60,
            lambda: self.draw(self.known, self.weights),
            lambda one: one.share < 1 and self.loss(one) > 1.5 * LIMIT,
        )
        idle = self.weights.drop(list(harmful.columns)).nsmallest(3)
        gross = cycle(["units", "new category", "shift", "stuck", "code"])
        decoy = self.first(
            60,
            lambda: self.draw(gross, idle),
            lambda one: self.is_gross(one) and abs(self.loss(one)) < LIMIT / 4,
        )
        return [harmful, decoy]

    def unknown_kind(self):
        """Prefer harmful damage, since the rule for unknown kinds concerns no other."""
        kind = self.draw(self.unknown, self.weights).kind
        return self.first(
            4, lambda: self.draw([kind], self.weights), lambda one: self.loss(one) > LIMIT
        )

    def damages(self, family):
        match family:
            case "known" | "on-shift":
                return [self.draw(self.known, self.weights)]
            case "shuffle":
                return [self.draw(damage.SHUFFLE, self.weights)]
            case "several":
                return self.several()
            case "decoy":
                return self.with_decoy()
            case "unknown":
                return [self.unknown_kind()]
        return []


def _write_random(folder, table, kind, seed):
    training, reference, pool = random_split(table, seed)
    setting, rng = Setting(folder, table, kind, training, reference), np.random.default_rng(seed)
    planter, selections = Planter(setting, pool, rng), cycle(rng.permutation(list(shifts.SHIFTS)))
    for family, count in COUNTS.items():
        for _ in range(count):
            shift = next(selections) if family in ("shifted", "on-shift") else ""
            rows, words = shifts.draw(pool, TABLES[table].batch_rows, shift, rng)
            words = shift and f"{shift}: {words}"
            setting.add(family, rows, words, planter.damages(family), None if shift else pool)
    setting.close()


def _write_later(folder, table, kind, seed):
    training, reference, later = split_in_time(table, seed)
    setting, rng = Setting(folder, table, kind, training, reference), np.random.default_rng(seed)
    for start, pool in later.items():
        rows, _ = shifts.draw(pool, TABLES[table].batch_rows, "", rng)
        setting.add("later", rows, f"period from {start}")
    setting.close()


def settings(root, table):
    """Yield the folders of a table's settings, and write those that are not there yet."""
    writers = {"random": _write_random} | ({"later": _write_later} if TABLES[table].time else {})
    for kind in MODELS:
        for split, write in writers.items():
            folder = root / "settings" / f"{table}-{kind}-{split}"
            if not (folder / "cases.json").exists():
                write(folder, table, kind, crc32(folder.name.encode()))
            yield folder
