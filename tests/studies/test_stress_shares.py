"""The loss at every share of the rows, stopping early, odd models, and two models compared."""

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn import metrics

import spdoe
from benchmarks.planted import Formula, one_signal, table_of, true_breaking_point
from spdoe.analysis.shares import GRID, KNOTS, LossCurve, knot_weights, knots_of
from spdoe.commands.stress import fit
from spdoe.errors import InputError

ONLY_THE_SCAN = {"jobs": 1, "pairs": False, "breaking_points": False}


def three_columns(rows, seed=0, intercept=0.0):
    """A fourth column is all but constant, and carries the intercept."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    y = rng.random(rows) < expit(X @ [1.5, 1, 0.5] + intercept)
    return table_of(np.c_[X, rng.normal(1, 1e-9, rows)], y), Formula([1.5, 1, 0.5, intercept])


def row_of(result, factor, measure):
    return result.scan.set_index(["factor", "measure"]).loc[factor, measure]


class ByFunction:
    classes_ = np.array([0, 1])

    def __init__(self, score):
        self.score = score

    def predict_proba(self, X):
        chance = expit(self.score(np.array(X, float)))
        return np.column_stack([1 - chance, chance])


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=2))
def test_the_knots_give_a_polynomial_at_every_share(coefficients):
    def loss(shares):
        return np.polynomial.polynomial.polyval(shares, [0, *coefficients])

    knots = knots_of(len(coefficients))
    assert knot_weights(knots, GRID) @ loss(knots) == pytest.approx(loss(GRID), abs=1e-12)


@given(seed=st.integers(0, 999), limit=st.floats(0.001, 0.2))
def test_the_tolerated_share_lies_in_its_interval(seed, limit):
    rng = np.random.default_rng(seed)
    draws = np.c_[rng.normal(0.05, 0.1, len(KNOTS)), rng.normal(0, 0.002, (len(KNOTS), 30))]
    curve = LossCurve.of(knot_weights(KNOTS, GRID) @ draws)
    found = curve.tolerated(limit)
    ends = np.nan_to_num([found.low, found.value, found.high], nan=2)
    assert (np.diff(ends) >= 0).all()
    assert np.isnan(found.value) == (draws[:, 0].max() < limit)


@pytest.mark.parametrize(
    ("measure", "plain"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
        ("f1", lambda y, p, **weights: metrics.f1_score(y, p > 0.5, **weights)),
        ("Brier", lambda y, p, **weights: -2 * metrics.brier_score_loss(y, p, **weights)),
    ],
)
def test_the_tolerated_share_costs_the_limit_in_scikit_learn(measure, plain):
    table, model = three_columns(2000)
    keys = {"faults": {"sentinel": -999}, "columns": "x2", "measures": measure, "matters_if": 0.05}
    found = spdoe.stress(model, table, "y", **keys, **ONLY_THE_SCAN).scan.iloc[0]
    X = table.drop(columns="y")
    both = model.predict_proba(pd.concat([X, X.assign(x2=-999)]))[:, 1]

    def at(share):
        weights = np.repeat([1 - share, share], len(X))
        return plain(np.tile(table.y, 2), both, sample_weight=weights)

    assert at(0) - at(found.tolerated) == pytest.approx(0.05, abs=0.001)
    assert abs(found.worst_change) == pytest.approx(at(0) - min(map(at, GRID)), abs=0.003)


def test_a_users_measure_gets_the_curve_of_the_built_in_one():
    def area(y, probabilities):
        return metrics.roc_auc_score(y, probabilities[1])

    table, model = one_signal(400, 2, 0)
    measures = {"roc_auc": "roc_auc", "area": {"function": area, "better": "higher"}}
    sizes = {"roc_auc": 0.1, "area": 0.1}
    keys = {"faults": "blank", "columns": "x0", "measures": measures, "matters_if": sizes}
    ours, theirs = spdoe.stress(model, table, "y", **keys, **ONLY_THE_SCAN).scan.tolerated
    assert theirs == pytest.approx(ours, abs=0.03)


def test_the_tolerated_share_agrees_with_the_closed_form():
    table, model = one_signal(4000, 2, 1)
    keys = {"faults": "blank", "columns": "x0", "measures": "roc_auc", "matters_if": 0.05}
    found = spdoe.stress(model, table, "y", **keys, **ONLY_THE_SCAN).scan.iloc[0]
    truth = true_breaking_point("blank", "roc_auc", 2, 0.05)
    assert 0.9 * truth < found.tolerated_low < truth < found.tolerated_high < 1.1 * truth


def test_a_requirement_is_checked_at_the_worst_share():
    table, model = three_columns(3000)
    need = {"measure": "roc_auc", "under": "scale x3", "loses_at_most": 0.05}
    shifted = Formula([1.5, 1, 0.5, 0.5])  # the constant column moves all scores alike
    result = spdoe.stress(shifted, table, "y", faults="scale", require=need, **ONLY_THE_SCAN)
    found = row_of(result, "scale x3", "roc_auc")
    assert (found.change, found.worst_share) == (pytest.approx(0, abs=1e-6), pytest.approx(0.5))
    assert result.requirements.status.item() == "failed"
    assert result.requirements.value.item() == pytest.approx(-found.worst_change)
    assert spdoe.stress(model, table, "y", faults="scale", require=need, **ONLY_THE_SCAN).passed


def test_a_share_that_the_study_gives_is_the_largest_that_is_checked():
    table, model = one_signal(3000, 2, 0)
    need = {"measure": "accuracy", "under": "blank x0", "loses_at_most": 0.1}
    passed = [
        spdoe.stress(model, table, "y", faults=faults, require=need, **ONLY_THE_SCAN).passed
        for faults in ("blank=0.1", "blank")
    ]
    assert passed == [True, False]


@pytest.mark.parametrize(("under", "status"), [("blank", "unmeasured"), ("blank x1", "passed")])
def test_a_requirement_does_not_pass_for_columns_that_were_left_out(under, status):
    table, model = one_signal(1000, 2, 0)
    need = {"measure": "roc_auc", "under": under, "loses_at_most": 0.05}
    result = spdoe.stress(model, table, "y", columns="x1", require=need, **ONLY_THE_SCAN)
    assert result.requirements.status.item() == status


def test_harm_to_the_probabilities_alone_counts_unless_measures_are_named():
    table, model = three_columns(4000, intercept=-4)
    keys = {"faults": "scale=1.5", "columns": "x3", "jobs": 1}
    result = spdoe.stress(model, table, "y", **keys)
    guessing = 2 * table.y.mean() * (1 - table.y.mean())
    assert result.breaking.factor.tolist() == ["scale x3"]
    assert row_of(result, "scale x3", "raw_Brier").tolerated == pytest.approx(
        0.04 * guessing / row_of(result, "scale x3", "raw_Brier").change, rel=0.02
    )
    assert spdoe.stress(model, table, "y", measures="accuracy", **keys).scan.tolerated.isna().all()


def test_faults_with_the_same_predictions_count_once():
    table, model = one_signal(1000, 2, 0)
    result = spdoe.stress(model, table, "y", faults="blank,sentinel=0", **ONLY_THE_SCAN)
    assert row_of(result, "sentinel x0", "roc_auc").same_as == "blank x0"
    assert result.summary["worst"] == ["blank x0"]


@pytest.fixture(scope="module")
def large():
    return three_columns(20_000, intercept=-3)


def test_stopping_early_changes_no_verdict(large, monkeypatch):
    table, model = large
    keys = {"faults": "blank,noise,shift,shuffle", "worst": 1, **ONLY_THE_SCAN}
    early = spdoe.stress(model, table, "y", **keys).scan.set_index(["factor", "measure"])
    monkeypatch.setattr(fit, "_is_settled", lambda *_: False)
    whole = spdoe.stress(model, table, "y", **keys).scan.set_index(["factor", "measure"])
    assert (whole.rows == len(table)).all()
    assert early.rows.iloc[0] == len(table)
    assert early.rows.mean() < len(table) / 2
    verdicts = [scan.tolerated.groupby("factor").count() > 0 for scan in (early, whole)]
    assert verdicts[0].equals(verdicts[1])
    # The rare class is a third of the first rows, so this holds only if it is weighted back.
    gap = (early.change - whole.change).abs()
    assert (gap <= (early.ci_high_adjusted - early.change)[gap.index] + 1e-9).all()


def test_a_requirement_that_has_not_failed_gets_all_rows(large):
    table, model = large
    keys = {"faults": "noise", "measures": "roc_auc", "matters_if": 0.3, "worst": 1}
    plain = row_of(spdoe.stress(model, table, "y", **keys, **ONLY_THE_SCAN), "noise x2", "roc_auc")
    need = {"measure": "roc_auc", "under": "noise x2", "loses_at_most": float(plain.ci_low * -1)}
    gated = spdoe.stress(model, table, "y", require=need, **keys, **ONLY_THE_SCAN)
    assert (plain.rows, row_of(gated, "noise x2", "roc_auc").rows) == (1500, len(table))


def test_an_error_on_one_extreme_row_of_a_large_table_is_found(large):
    table, most = large[0], large[0].x2.max()

    def score(X):
        if X[:, 2].max() > 9.99 * most:
            raise ValueError("too large")
        return X[:, 0]

    result = spdoe.stress(ByFunction(score), table, "y", faults="scale=10", **ONLY_THE_SCAN)
    assert row_of(result, "scale x2", "roc_auc")[["status", "tolerated"]].tolist() == ["failed", 0]


def test_a_model_that_depends_on_its_batch_gets_each_share_of_the_rows():
    table = one_signal(2000, 2, 0)[0]
    model = ByFunction(lambda X: 2 * (X[:, 0] - X[:, 0].mean()))
    keys = {"faults": "shift=3", "columns": "x0", "measures": "accuracy"}
    found = spdoe.stress(model, table, "y", **keys, **ONLY_THE_SCAN).scan.iloc[0]
    half = table.x0 + 3 * table.x0.std() * (table.index % 2)
    lost = ((table.x0 > table.x0.mean()) == table.y).mean() - (
        (half > half.mean()) == table.y
    ).mean()
    assert (found.change, found.worst_change) == (0, pytest.approx(-lost, abs=0.03))


def test_a_model_that_fills_gaps_from_its_batch_gets_each_share_of_the_rows():
    def score(X):
        return 2 * pd.Series(X[:, 0]).fillna(np.nanmax(np.r_[X[:, 0], 0])).to_numpy()

    table = one_signal(2000, 2, 0)[0]
    keys = {"faults": "blank", "columns": "x0", "measures": "Brier", "matters_if": 0.3}
    found = spdoe.stress(ByFunction(score), table, "y", **keys, **ONLY_THE_SCAN).scan.iloc[0]
    # In all rows a gap gives the probability 0.5, which costs under 0.3. Among others it gives 1.
    clean = found.value - found.change
    assert found.change < 0.3
    assert found.tolerated == pytest.approx(0.3 / (1 - clean), abs=0.05)


@pytest.mark.parametrize("size", [None, 1], ids=["by row", "by call"])
def test_a_random_models_noise_is_in_the_intervals(size):
    def score(X):
        # The draws differ between repeats and between faults, and yet the test is seeded.
        seed = np.random.randint(10**6), int(abs(X).sum() * 1000)  # noqa: NPY002
        return 2 * X[:, 0] + np.random.default_rng(seed).normal(0, 1, size or len(X))

    table = table_of(np.random.default_rng(0).normal(size=(600, 9)), np.arange(600) % 2)
    table["x0"] += 2 * table.y - 1
    keys = {"faults": "noise", "measures": "accuracy", **ONLY_THE_SCAN}
    result = spdoe.stress(ByFunction(score), table, "y", **keys)
    idle = result.scan.query("column != 'x0'")
    assert (idle.change != 0).any()
    assert (idle.p_adjusted > 0.05).all()


class SharedNoise(Formula):
    """One draw moves the scores of all the rows in a call."""

    def __init__(self, generator):
        super().__init__([2, 0])
        self.generator = generator

    def predict_proba(self, X):
        draw = (self.generator or np.random).normal()
        return super().predict_proba(np.asarray(X, float) + draw)


@pytest.mark.parametrize("generator", [None, np.random.default_rng(0), np.random.RandomState(0)])
def test_noise_that_a_call_shares_widens_the_intervals(generator):
    """Were the model taken as fixed, the interval of so many rows would be under 0.02 wide."""
    table = one_signal(20_000, 2, 0)[0]
    keys = {"faults": "blank", "columns": "x0", "measures": "accuracy", **ONLY_THE_SCAN}
    found = spdoe.stress(SharedNoise(generator), table, "y", **keys).scan.iloc[0]
    assert found.rows == len(table)
    assert found.ci_high - found.ci_low > 0.04


def test_without_labels_the_flipped_decisions_equal_a_plain_script():
    table, model = three_columns(2000)
    X = table.drop(columns="y")
    result = spdoe.stress(model, X, faults="blank", **ONLY_THE_SCAN)
    before, after = model.predict(X), model.predict(X.assign(x0=np.nan))
    flipped, share = row_of(result, "blank x0", "flipped"), before.mean()
    assert flipped.value == pytest.approx((before != after).mean())
    assert flipped.tolerated == pytest.approx(0.08 * share * (1 - share) / flipped.value, rel=0.02)
    assert row_of(result, "blank x0", "positive_rate").value == pytest.approx(after.mean())


def test_a_cost_from_a_column_stays_clean_when_that_column_is_damaged():
    table, model = three_columns(1000)
    table["x3"] = np.abs(table.x2) + 1
    costs = {"false_negative": "x3", "false_positive": 2}
    model, keys = Formula([1.5, 1, 0.5, 0.1]), {"faults": "scale=10", "costs": costs}
    result = spdoe.stress(model, table, "y", **keys, **ONLY_THE_SCAN)
    said = model.predict(table.drop(columns="y").assign(x3=10 * table.x3))
    cost = np.where(said == table.y, 0, np.where(table.y == 1, table.x3, 2)).mean()
    assert row_of(result, "scale x3", "cost").value == pytest.approx(cost)


@pytest.fixture
def two_models(tmp_path):
    table, good = three_columns(3000)
    joblib.dump(good, tmp_path / "prod.pkl")
    # As good on clean data, but it takes a missing value for a large one.
    joblib.dump(Touchy(good.weights), tmp_path / "new.pkl")
    table.to_csv(tmp_path / "rows.csv", index=False)
    return table, tmp_path


class Touchy(Formula):
    def predict_proba(self, X):
        return super().predict_proba(np.nan_to_num(np.array(X, float), nan=20))


def test_the_differences_equal_a_plain_script(two_models):
    table, folder = two_models
    new, prod = (joblib.load(folder / f"{name}.pkl") for name in ("new", "prod"))
    keys = {"faults": "blank,noise", "measures": "accuracy", **ONLY_THE_SCAN}
    found = spdoe.stress(new, table, "y", against=prod, **keys).differences.set_index("factor")
    blank = table.drop(columns="y").assign(x2=np.nan)
    gaps = (new.predict(blank) == table.y) * 1.0 - (prod.predict(blank) == table.y)
    assert found.difference["blank x2"] == pytest.approx(gaps.mean())
    assert found.ci_high["blank x2"] - gaps.mean() == pytest.approx(1.96 * gaps.sem(), rel=0.15)
    # The two get the same noise.
    assert found.difference[["clean", "noise x0"]].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("new", "old", "status"), [("new", "prod", 3), ("prod", "new", 0), ("prod", "prod", 0)]
)
@pytest.mark.parametrize("key", ["against", "baseline"])
def test_a_model_must_be_no_worse_under_any_fault(cli, two_models, new, old, status, key):
    words = (
        "rows.csv",
        "--target",
        "y",
        "--faults",
        "blank",
        "--no-report",
        "--jobs",
        1,
    )
    if key == "baseline":
        assert cli("stress", f"{old}.pkl", *words, "--out", "earlier").exit_code == 0
    rival = "earlier" if key == "baseline" else "other" if new == old else old
    need = "--require", f"measure=roc_auc,under=any,{key}={rival},loses_at_most=0.02"
    other = ("--against", f"{old}.pkl") if key == "against" else ()
    outcome = cli("stress", f"{new}.pkl", *words, *need, *other, "--out", "now")
    assert outcome.exit_code == status, outcome.output
    assert (
        "% of the rows" in spdoe.load(two_models[1] / "now").requirements.text.item()
    ) or not status


def test_a_study_of_two_models_repeats_from_its_file(cli, two_models):
    words = (
        "--target",
        "y",
        "--faults",
        "blank",
        "--no-report",
        "--jobs",
        1,
        "--against",
        "prod.pkl",
    )
    assert cli("stress", "new.pkl", "rows.csv", *words).exit_code == 0
    assert cli("stress", "reports/new/repeat.yaml", "--no-report", "--jobs", 1).exit_code == 0
    first, again = (spdoe.load(two_models[1] / "reports" / name) for name in ("new", "repeat"))
    assert len(first.differences) == 15
    assert_frame_equal(first.differences, again.differences)


def test_a_requirement_against_no_model_is_refused():
    table, model = one_signal(200, 2, 0)
    need = {"measure": "roc_auc", "under": "any", "against": "prod", "loses_at_most": 0.01}
    with pytest.raises(InputError, match="--against"):
        spdoe.stress(model, table, "y", require=need, jobs=1)


def test_a_requirement_passes_only_if_no_row_raises_an_error(large):
    table = large[0]

    def score(X):
        if (X[:, 1] == table.x1[7]).any() and (X[X[:, 1] == table.x1[7], 2] == 0).any():
            raise KeyError("this one row")
        return X[:, 0]

    need = {"measure": "roc_auc", "under": "sentinel x2", "loses_at_most": 0.1}
    keys = {"faults": "sentinel=0", "require": need, **ONLY_THE_SCAN}
    result = spdoe.stress(ByFunction(score), table, "y", **keys)
    assert result.requirements.status.item() == "unmeasured"


def test_one_faulty_row_that_spoils_its_batch_is_found():
    def score(X):
        return 2 * X[:, 0] / (100 if X[:, 0].max() > 20 else 1)  # it guesses the units

    keys = {"faults": "scale=100", "columns": "x0", "measures": "Brier", **ONLY_THE_SCAN}
    table = one_signal(2000, 2, 0)[0]
    found = spdoe.stress(lambda rows: expit(score(rows.to_numpy())), table, "y", **keys).scan.iloc[
        0
    ]
    assert found.change == pytest.approx(0, abs=1e-9)
    assert found.tolerated_low < found.tolerated == 1 / 2000
    assert found.tolerated_high <= 0.003


def test_faults_that_agree_only_in_all_rows_are_kept_apart():
    def score(X):
        return 2 * (X[:, 0] - X[:, 0].mean()) / (X[:, 0].std() or 1)

    keys = {"faults": "sentinel", "columns": "x0", **ONLY_THE_SCAN}
    result = spdoe.stress(ByFunction(score), one_signal(1000, 2, 0)[0], "y", **keys)
    assert result.summary["worst"] == ["sentinel x0 at -999", "sentinel x0"]


def test_a_factor_is_compared_only_with_the_same_fault_of_a_baseline(tmp_path):
    table, model = three_columns(1000)

    def run(column, **keys):
        factors = {"outage": {"fault": "blank", "columns": column, "levels": [0, 1]}}
        keys |= {"faults": [], "factors": factors, "report": False, **ONLY_THE_SCAN}
        return spdoe.stress(model, table, "y", **keys)

    run("x0", out=tmp_path)
    need = {"measure": "roc_auc", "under": "outage", "baseline": tmp_path, "loses_at_most": 0.02}
    statuses = [run(column, require=need).requirements.status.item() for column in ("x0", "x1")]
    assert statuses == ["passed", "unmeasured"]


@pytest.mark.parametrize(
    ("wanted", "hours"),
    [
        (["2024-03-04", "2024-03-05"], 48),
        ("2024-03-04", 24),
        (["2024-03-04 12:00:00", "2024-03-04"], 12),
        (["2024-03-04", "2024-03-04 05:00:00"], 6),
    ],
)
def test_a_date_without_a_clock_selects_that_whole_day(wanted, hours):
    table = one_signal(400, 2, 0)[0].assign(at=pd.date_range("2024-03-01", periods=400, freq="h"))
    flipping = {"fault": "scale", "columns": "x0", "where": {"at": wanted}, "levels": [1, -1]}
    keys = {"faults": [], "factors": {"flip": flipping}, "measures": "flipped", **ONLY_THE_SCAN}
    result = spdoe.stress(lambda rows: expit(rows.x0), table, "y", **keys)
    assert result.scan.value.item() == pytest.approx(hours / 400)
