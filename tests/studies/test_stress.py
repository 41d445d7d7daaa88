import json

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.special import ndtr, ndtri
from sklearn.metrics import roc_auc_score

import spdoe
from benchmarks.planted import Formula, one_signal, table_of, true_breaking_point, with_pair
from spdoe.analysis import group_screening
from tests.helpers import (
    call,
    customer_pipeline,
    customers,
    limits,
    loopback_cluster,
    text_of,
)

TABLES = "scan", "pairs", "crossed", "interactions", "breaking", "segments"


@pytest.fixture(scope="module")
def churn():
    train, test = customers(1500, 1), customers(2000, 2)
    return customer_pipeline().fit(train.drop(columns="y"), train.y), test


@pytest.fixture(scope="module")
def stressed(churn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stress")
    return spdoe.stress(*churn, "y", jobs=1, out=folder, pdf=False), folder


def auc(model, rows):
    return roc_auc_score(rows.y == "churn", model.predict_proba(rows.drop(columns="y"))[:, 0])


def test_the_scan_equals_a_plain_script(churn, stressed):
    (model, test), scan = churn, stressed[0].scan.query("measure == 'roc_auc'")
    plain = {
        "blank usage": test.assign(usage=np.nan),
        "scale calls": test.assign(calls=test.calls * 10),
        "stuck usage": test.assign(usage=test.usage.median()),
        "new-category plan": test.assign(plan="unseen"),
    }
    for name, rows in plain.items():
        assert scan.set_index("factor").change[name] == pytest.approx(
            auc(model, rows) - auc(model, test)
        )
    first = stressed[0].scan.groupby("factor", sort=False).tolerated.min()
    assert first.fillna(2).is_monotonic_increasing
    # The pipeline reads only these, and each gets the faults of its type.
    assert scan.groupby("column").size().to_dict() == {"calls": 12, "plan": 7, "usage": 11}
    assert (scan.ci_low_adjusted <= scan.ci_low).all()


def test_the_crossed_faults_equal_a_plain_script(churn):
    (model, test), keys = churn, {"faults": ["blank"], "columns": ["usage", "calls"]}
    result = spdoe.stress(model, test, "y", jobs=1, matters_if=0.005, breaking_points=False, **keys)
    both, one, other = (
        auc(model, test.assign(**dict.fromkeys(c, np.nan)))
        for c in (["usage", "calls"], ["usage"], ["calls"])
    )
    assert result.crossed.value[0] == pytest.approx(both)
    assert result.interactions.interaction.item() == pytest.approx(
        both - one - other + auc(model, test)
    )


def test_the_interval_of_a_change_is_that_of_a_paired_t_test():
    table, model = one_signal(20_000, 2, 0)
    row = spdoe.stress(
        model, table, "y", faults=["shift"], measures="accuracy", jobs=1, breaking_points=False
    ).scan.iloc[0]
    X = table.drop(columns="y")
    gaps = (model.predict(X + X.std()) == table.y) * 1.0 - (model.predict(X) == table.y)
    assert row.change == pytest.approx(gaps.mean())
    assert row.ci_high - row.change == pytest.approx(1.96 * gaps.sem(), rel=0.12)


def test_the_folder_loads_as_it_was_written(stressed):
    result, folder = stressed
    again = spdoe.load(folder)
    assert (
        again.summary["findings"] == json.loads((folder / "summary.json").read_text())["findings"]
    )
    for name in TABLES:
        assert_frame_equal(getattr(again, name), getattr(result, name))
        assert list(pd.read_csv(folder / f"{name}.csv")) == list(getattr(result, name))


@pytest.mark.parametrize("planted", [True, False])
@pytest.mark.slow
def test_a_pair_that_backs_each_other_up_is_found_and_no_other(planted):
    table, weights, twins = with_pair(3000, 24, 1, planted)
    result = spdoe.stress(
        Formula(weights, twins), table, "y", faults=["blank"], jobs=1, breaking_points=False
    )
    assert (
        result.pairs[["first", "second"]].to_numpy().tolist()
        == [[f"x{j}" for j in twins]] * planted
    )
    assert (result.pairs.ci_high < 0).all()
    assert ("together costs" in str(result)) == planted


@given(columns=st.integers(2, 200), seed=st.integers(0, 99))
def test_the_search_finds_any_pair_within_its_budget(columns, seed):
    rng, runs = np.random.default_rng(seed), []
    pair, alone = tuple(sorted(rng.permutation(columns)[:2])), rng.exponential(0.01, columns)

    def losses(sets):
        runs.extend(sets)
        return {each: alone[list(each)].sum() + 0.3 * (set(pair) <= set(each)) for each in sets}

    assert group_screening.search(dict(enumerate(alone)), losses, 0.02) == [pair]
    assert columns < 60 or columns + len(runs) <= columns * (columns - 1) / 8


@pytest.mark.parametrize(("fault", "measure"), [("blank", "roc_auc"), ("noise", "accuracy")])
def test_a_breaking_point_agrees_with_the_closed_form(fault, measure):
    table, model = one_signal(8000, 2, 3)
    found = spdoe.stress(
        model, table, "y", faults=[fault], measures=[measure], matters_if=0.05, jobs=1
    ).breaking.iloc[0]
    truth = true_breaking_point(fault, measure, 2, 0.05)
    assert 0.7 * truth < found.level_low <= truth <= found.level_high < 1.3 * truth
    assert found.level_low < found.level < found.level_high
    assert found.monotone


def test_the_breaking_point_of_a_tiny_multiplier_is_found():
    table = one_signal(4000, 2, 0)[0]
    table, keys = (
        table.assign(x1=table.x1 / 5000),
        {"columns": ["x0"], "measures": "roc_auc", "jobs": 1},
    )
    found = spdoe.stress(Formula([1, 1]), table, "y", faults={"scale": 1e-4}, **keys).breaking.iloc[
        0
    ]
    # At this multiplier the noise in x1 lowers the AUC from Φ(√2) by 0.02.
    truth = 1 / 5000 / np.sqrt((2**0.5 / ndtri(ndtr(2**0.5) - 0.02)) ** 2 - 1)
    assert 0.7 * truth < found.level_low < truth < found.level_high < 1.4 * truth


def test_a_header_in_another_letter_case_gives_the_same_result(churn):
    (model, table), keys = churn, {"faults": ["blank"], "breaking_points": False, "jobs": 1}
    plain, upper = (
        spdoe.stress(model, t, "y", **keys) for t in (table, table.rename(columns=str.upper))
    )
    assert_frame_equal(
        *(
            r.scan.set_index(r.scan.column.str.lower()).loc[
                ["plan", "calls", "usage"], ["change", "ci_low"]
            ]
            for r in (plain, upper)
        )
    )


@pytest.mark.parametrize("unseen", [[], ["customer_id"]])
def test_an_id_that_the_model_does_not_read_gives_no_warning(churn, unseen):
    table = churn[1].assign(customer_id=np.arange(len(churn[1])) * 7 % 2003)
    pipeline = customer_pipeline().fit(table.drop(columns=["y", *unseen]), table.y)
    result = spdoe.stress(
        pipeline,
        table,
        "y",
        faults=["blank"],
        time="day",
        pairs=False,
        breaking_points=False,
        jobs=1,
    )
    assert "data" not in limits(result)


def test_a_curve_that_recovers_or_never_breaks_says_so(tmp_path):
    def turned(X, y, level, rng):
        return X.assign(x0=X.x0 * np.cos(level) + X.x1 * np.sin(level))

    table, model = one_signal(2000, 2, 0)
    factors = {
        "turn": {"fault": turned, "levels": [0, 6.0]},
        "idle": {"fault": "blank", "columns": "x1", "levels": [0, 1]},
    }
    result = spdoe.stress(
        model, table, "y", faults=[], factors=factors, jobs=1, out=tmp_path, pdf=False
    )
    turn, idle = (result.breaking.set_index("factor").loc[name] for name in factors)
    assert (turn.monotone, turn.status, idle.monotone, idle.status) == (
        False,
        "reached",
        True,
        "not reached",
    )
    assert turn.level < 1
    assert idle[["level", "level_low", "level_high"]].isna().all()
    assert "does not grow steadily" in text_of(tmp_path)
    assert "Not reached up to 100%" in text_of(tmp_path)


def test_the_segment_that_a_fault_is_aimed_at_suffers_more(churn):
    factor = {"fault": "blank", "columns": "usage", "where": {"region": "east"}, "levels": [0, 1]}
    result = spdoe.stress(
        *churn,
        "y",
        faults=[],
        factors={"gap": factor},
        jobs=1,
        breaking_points=False,
        segments="plan,region",
    )
    rows = result.segments.query("measure == 'roc_auc'").set_index("value")
    east = churn[1].query("region == 'east'")
    assert set(rows.column) == {"plan", "region"}
    assert rows.change["east"] == pytest.approx(
        auc(churn[0], east.assign(usage=np.nan)) - auc(churn[0], east)
    )
    assert (rows.p_adjusted["east"] < 0.05, rows.change["north"], rows.rows["east"]) == (
        True,
        0,
        len(east),
    )
    assert "than the others: region = east under" in str(result)


def test_a_model_without_skill_does_not_pass_for_robust():
    rng = np.random.default_rng(0)
    table = table_of(rng.normal(size=(300, 2)), rng.integers(2, size=300))
    assert "guessing" in limits(spdoe.stress(Formula([0, 0]), table, "y", faults=["blank"], jobs=1))


def test_a_large_table_is_sampled_and_says_so():
    table, model = one_signal(1000, 2, 0)
    result = spdoe.stress(
        model, table, "y", faults=["blank"], sample=300, jobs=1, breaking_points=False
    )
    assert result.summary["rows"] == 300
    assert "300 of the 1,000 rows" in str(result)


def test_an_interrupted_study_opens_and_goes_on_to_the_same_results(tmp_path):
    table, model = one_signal(600, 2, 0)
    keys, seen = {"target": "y", "faults": ["blank", "noise"]}, []
    whole = call("stress", model, table, **keys).run()
    for stop in (0, 3, 12):

        def interrupt(done, total, stop=stop):
            if done >= stop:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            call("stress", model, table, **keys, out=tmp_path).run(interrupt)
        partial = spdoe.load(tmp_path)
        assert "unfinished" in limits(partial)
        assert "(unfinished)" in partial._repr_html_()
    resumed = call("stress", model, table, **keys, out=tmp_path).run(
        lambda *both: seen.append(both)
    )
    assert seen[-1] == (whole.summary["passes"]["all"],) * 2
    for name in TABLES:
        assert_frame_equal(getattr(resumed, name), getattr(whole, name))


@pytest.mark.slow
def test_workers_give_the_same_numbers(churn, stressed):
    result = spdoe.stress(*churn, "y", jobs=2)
    for name in TABLES:
        assert_frame_equal(getattr(result, name), getattr(stressed[0], name), check_exact=True)


@pytest.mark.slow
def test_a_cluster_gives_the_same_numbers(churn):
    pytest.importorskip("distributed")
    keys = {"faults": ["blank"], "columns": ["usage"], "breaking_points": False, "segments": []}
    with loopback_cluster(1) as cluster:
        there = spdoe.stress(*churn, "y", scheduler=cluster.scheduler_address, **keys)
    assert_frame_equal(there.scan, spdoe.stress(*churn, "y", jobs=1, **keys).scan, check_exact=True)


@pytest.fixture
def files(churn, tmp_path):
    joblib.dump(churn[0], tmp_path / "prod.pkl")
    churn[1][:600].to_csv(tmp_path / "holdout.csv", index=False)
    return "stress", "prod.pkl", "holdout.csv", "--target", "y", "--jobs", 1


@pytest.mark.slow
def test_the_command_writes_a_pdf_and_a_study_file_that_repeats_it(cli, files, tmp_path, pdf_pages):
    assert cli(*files, "--faults", "blank,scale=60", "--matters-if", 0.03).exit_code == 0
    pages = pdf_pages(tmp_path / "reports/prod/report.pdf")
    assert "Before you decide" in pages[0]
    assert pages[1].startswith(("Contents", "1. "))
    assert cli("stress", "reports/prod/repeat.yaml", "--no-report", "--jobs", 1).exit_code == 0
    for name in TABLES:
        first, second = (tmp_path / "reports" / f / f"{name}.csv" for f in ("prod", "repeat"))
        assert first.read_bytes() == second.read_bytes()


@pytest.mark.slow
def test_a_dry_run_writes_nothing(cli, files, tmp_path):
    outcome = cli(*files, "--dry-run")
    assert "32 for the scan" in outcome.stdout
    assert "Time: about" in outcome.stdout
    assert not (tmp_path / "reports").exists()


def test_a_users_own_scan_csv_is_not_replaced(cli, files, tmp_path):
    (tmp_path / "scan.csv").write_text("mine")
    assert cli(*files, "--out", ".").exit_code == 2
    assert (tmp_path / "scan.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--faults", "blanc"], "blank"),
        (["--faults", "blank=2"], "blank"),
        (["--faults", "scale=1"], "changes nothing"),
        (["--faults", "scale", "--columns", "plan"], "none of these faults applies"),
        (["--columns", "usge"], "usage"),
        (["--matters-if", "2"], "per cent"),
        (["--measures", "rCR"], "needs simulated data"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, files, tmp_path, words, message):
    outcome = cli(*files, *words)
    assert (outcome.exit_code, message in outcome.stderr) == (2, True), outcome.stderr
    assert not list(tmp_path.glob("reports/*/*.csv"))


def test_a_model_needs_a_table(cli, files):
    assert "a model and a table" in cli("stress", "prod.pkl").stderr
