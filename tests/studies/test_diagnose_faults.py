"""What `diagnose` infers from damage that is written in plain pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import spdoe

WORTH = {"north": 0.8, "south": -0.8, "west": 0.0}


def customers(rows, seed):
    """All the columns but the time and `luck` follow one hidden trait."""
    rng = np.random.default_rng(seed)
    trait, noise = rng.normal(size=rows), rng.normal(size=(5, rows))
    hours = 24 * rng.integers(0, 300, rows) + rng.integers(8, 17, rows)
    table = pd.DataFrame({
        "income": np.exp(3 + 0.4 * (trait + 0.7 * noise[0])).round(2),
        "age": (45 + 8 * (trait + 0.7 * noise[1])).round(),
        "debt": pd.Series(500 + 50 * (trait + noise[2])).round(1).mask(rng.random(rows) < 0.2),
        "region": np.array(list(WORTH))[np.digitize(trait + noise[3], [-0.6, 0.6])],
        "luck": noise[4].round(3),
        "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
    })  # fmt: skip
    return table.assign(y=(rng.random(rows) < score(table)).astype(int))


def score(rows):
    income = np.log(rows.income.fillna(20).clip(1e-3)) - 3
    others = (rows.age.fillna(45) - 45) / 10 + (rows.debt.fillna(500) - 500) / 100 + rows.luck
    late = (rows["at"].dt.hour.fillna(12) - 12) / 5
    return expit(2 * income + others + rows.region.map(WORTH).astype(float).fillna(0) + late)


REFERENCE, BATCH = customers(2500, 0), customers(2500, 1)
SOME = np.random.default_rng(2).random(len(BATCH)) < 0.4
NOISE = np.random.default_rng(3).normal(size=len(BATCH))


def partly(column, values, rows=SOME):
    return BATCH.assign(**{column: BATCH[column].mask(rows, values)})


def diagnosed(batch):
    result = spdoe.diagnose(score, REFERENCE, batch.drop(columns="y"), "y", group="none", jobs=1)
    return result, result.causes.query("measure == 'roc_auc' and fault != 'population'")


DAMAGE = {
    "blank": (partly("income", np.nan), "income", None, 0.4),
    "sentinel": (partly("age", -999), "age", -999, 0.4),
    "stuck": (partly("age", 50), "age", 50, 0.4),
    "fill": (BATCH.fillna({"debt": 0}), "debt", 0, 1),
    "scale": (partly("income", BATCH.income * 12), "income", 12, 0.4),
    "shift": (BATCH.assign(age=BATCH.age + 10), "age", 10 / REFERENCE.age.std(), 1),
    "noise": (BATCH.assign(age=(BATCH.age + 15 * NOISE).round()), "age", 1.5, 1),
    "shuffle": (BATCH.assign(income=BATCH.income.to_numpy()[::-1]), "income", None, 1),
    "respell": (partly("region", BATCH.region.str.upper()), "region", "upper", 0.4),
    "new-category": (partly("region", "east"), "region", None, 0.4),
    "swap-columns": (BATCH.assign(income=BATCH.age, age=BATCH.income), "income", None, 1),
    "distorted": (BATCH.assign(age=np.exp(BATCH.age / 8)), "age", None, 1),
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_fault_is_named_with_its_level_share_and_cost(fault):
    batch, column, level, share = DAMAGE[fault]
    (found,) = diagnosed(batch)[1].itertuples()
    cost = roc_auc_score(batch.y, score(batch)) - roc_auc_score(BATCH.y, score(BATCH))
    assert (found.fault, column in found.column) == (fault, True)
    assert level in (None, found.level) or found.level == pytest.approx(level, rel=0.1)
    assert found.share == pytest.approx(share, abs=0.05)
    assert found.change == pytest.approx(cost, abs=0.02)


def test_another_time_zone_is_found():
    (found,) = diagnosed(BATCH.assign(at=BATCH["at"] - pd.Timedelta(hours=6)))[1].itertuples()
    assert (found.fault, found.column, found.level, found.share) == ("shift", "at", -6, 1)


def test_faults_in_the_same_rows_are_replayed_in_the_same_rows():
    batch = partly("income", 1000.0).assign(age=partly("age", 0).age)
    result, found = diagnosed(batch)
    # In one row the two cancel out, and in different rows each does great harm.
    assert set(found.column) == {"income", "age"}
    assert result.summary["expected"]["roc_auc"]["value"] == pytest.approx(
        roc_auc_score(batch.y, score(batch)), abs=0.025
    )


def test_a_fault_is_found_on_top_of_a_real_change():
    older = customers(6000, 4).query("age > 44")
    batch = older.assign(
        income=older.income.mask(np.arange(len(older)) % 4 == 0, older.income / 100)
    )
    result, found = diagnosed(batch)
    assert found[["column", "fault"]].to_numpy().tolist() == [["income", "scale"]]
    assert found.share.item() == pytest.approx(0.25, abs=0.04)
    assert "population" in set(result.causes.fault)


@settings(max_examples=8)
@given(seed=st.integers(5, 999), by=st.sampled_from(["", "age", "income", "luck"]))
def test_selecting_rows_is_no_fault(seed, by):
    batch = customers(3000, seed)
    if by:
        chance = batch[by].rank(pct=True)
        batch = batch[np.random.default_rng(seed).random(len(batch)) < chance]
    result, found = diagnosed(batch)
    assert result.passed
    assert (found.change.abs() < 0.005).all()


RELABELLED = {
    "capped": BATCH.assign(age=BATCH.age.clip(upper=45)),
    "high values lost": partly("age", np.nan, BATCH.age > 45),
    "one category renamed": partly("region", "N", BATCH.region == "north"),
    "negated": BATCH.assign(age=-BATCH.age),
    "a huge code": partly("age", 9.96921e36),
    "one segment": partly("income", BATCH.income * 100, BATCH.region == "south"),
}


@pytest.mark.parametrize("case", RELABELLED)
def test_damage_that_depends_on_the_row_is_replayed_so(case):
    batch = RELABELLED[case]
    result, found = diagnosed(batch)
    assert list(found.column) == [c for c in batch if not batch[c].equals(BATCH[c])]
    assert result.summary["expected"]["roc_auc"]["value"] == pytest.approx(
        roc_auc_score(batch.y, score(batch)), abs=0.03
    )


def test_a_slow_series_is_not_taken_for_a_fault():
    def series(rows, seed):
        steps = np.random.default_rng(seed).normal(size=(rows + 500, 4))
        table = pd.DataFrame(lfilter([0.14], [1, -0.99], steps[:, :3], axis=0), columns=list("abc"))
        return table.assign(y=(table.a + table.b + steps[:, 3] > 0).astype(int))[500:]

    def model(rows):
        return expit(rows.a + rows.b + 0.1 * rows.c)

    for seed in range(4):
        batch = series(1000, 20 + seed).drop(columns="y")
        assert spdoe.diagnose(model, series(4000, seed), batch, "y", jobs=1).passed


@pytest.mark.parametrize(("column", "value"), [("age", np.nan), ("region", "east")])
def test_a_single_cell_is_named_if_the_model_fails_on_it(column, value):
    def strict(rows):
        if rows.age.hasnans or "east" in set(rows.region):
            raise ValueError("cannot classify")
        return score(rows)

    batch = partly(column, value, BATCH.index == 7).drop(columns="y")
    batch["income"] = batch.income.mask(SOME, batch.income * 12)
    failed = spdoe.diagnose(strict, REFERENCE, batch, "y", group="none", jobs=1)
    assert column in failed.summary["findings"][1]
    assert set(diagnosed(batch.assign(y=0))[1].column) == {"income"}
