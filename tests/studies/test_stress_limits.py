"""The data checks of `stress`, against damage in plain pandas and Great Expectations itself."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import spdoe
from tests.helpers import text_of

ONLY_THE_SCAN = {"jobs": 1, "pairs": False, "breaking_points": False}
ROWS = 3000
PLANS = ["=cmd()", "007", "größer"]


def score(rows):
    """A model that ignores ``weight``, and raises an error if ``calls`` is missing."""
    if rows.calls.isna().any():
        raise ValueError("calls is missing")
    plan = rows.plan.map({"007": 2.0, "größer": -1.0}).astype(float).fillna(0)
    usage, member = rows.usage.fillna(100) - 100, rows.member.astype(float).fillna(0)
    return expit(usage / 12 + 0.4 * (rows.calls - 4) + plan + 1.5 * member - 1).to_numpy()


def clients(seed, rows=ROWS):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "usage": np.where(rng.random(rows) < 0.1, np.nan, rng.gamma(25, 4, rows)),
            "plan": rng.choice(PLANS, rows, p=[0.6, 0.3, 0.1]),
            "calls": rng.poisson(4, rows),
            "member": rng.random(rows) < 0.2,
            "weight": rng.normal(size=rows),
        }
    )
    return table.assign(y=(rng.random(rows) < score(table)).astype(int))


def damaged(table, column, fault, level, share, seed=0):
    rng, x = np.random.default_rng(seed), table[column]
    changes = {
        "blank": lambda: np.nan,
        "sentinel": lambda: level,
        "fill": lambda: x.fillna(level),
        "stuck": lambda: x.median() if x.dtype.kind in "if" else x.mode()[0],
        "scale": lambda: x * level,
        "shift": lambda: x + level * x.std(),
        "noise": lambda: x + rng.normal(0, x.std(), len(x)),
        "outliers": lambda: x * 0 + x.max() + 3 * (x.max() - x.min()),
        "new-category": lambda: "brand new",
        "respell": lambda: x.str.upper() if level == "case" else x + " ",
        "swap-categories": lambda: (
            ~x if x.dtype == bool else x.map(lambda v: rng.choice([p for p in PLANS if p != v]))
        ),
    }
    new, hit = changes[fault](), rng.permutation(len(x)) < max(share * len(x), 1)
    return table.assign(**{column: x.astype(object).mask(hit, new).infer_objects()})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("limits")
    return spdoe.stress(score, clients(0), "y", out=out, pdf=False, **ONLY_THE_SCAN), out


@pytest.fixture(scope="module")
def failed():
    """Return a function that gives the columns in which a table fails a folder's suite."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    gx = pytest.importorskip("great_expectations")
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("tables").add_dataframe_asset("rows")
    batches = asset.add_batch_definition_whole_dataframe("all")

    def validate(out, table):
        suite = gx.ExpectationSuite(**json.loads((out / "expectations.json").read_bytes()))
        results = batches.get_batch({"dataframe": table}).validate(suite).results
        assert len(results) == len(suite.expectations) > 0
        assert all(each.result for each in results)  # one that raised an error has no result
        return {each.expectation_config.kwargs["column"] for each in results if not each.success}

    return validate


def seen_faults(result):
    """Return the faults that have an alarm, with the least of their tolerated shares."""
    names = [alarm.fault for alarm in result._summary.result.study.limits.alarms.values()]
    scan = result.scan[result.scan.factor.isin(names) & (result.scan.fault != "swap-columns")]
    return scan.sort_values("tolerated").drop_duplicates("factor")


def test_alarms_are_the_statistics_at_the_low_end_of_the_tolerated_share(study):
    result, table = study[0], clients(0)
    low = result.scan.groupby("factor").tolerated_low.min()
    limits = result.limits.set_index(["column", "check"])
    gaps, share = table.usage.isna().mean(), low["blank usage"]
    assert limits.index.is_unique
    assert limits.loc["usage", "missing"].clean == pytest.approx(gaps)
    assert limits.loc["usage", "missing"].alarm_high == pytest.approx(gaps + (1 - gaps) * share)
    share = low["sentinel usage at -999"]
    among_present = share / (share + (1 - share) * (1 - gaps))
    assert limits.loc["usage", "equal to -999"].alarm_high == pytest.approx(among_present)
    assert limits.loc["calls", "missing"].alarm_high == 0
    assert limits.loc["plan", "unknown category"].alarm_high <= low["new-category plan"]
    assert "weight" not in set(result.limits.column)


@pytest.mark.slow
def test_great_expectations_passes_clean_rows_and_harmless_damage(study, failed):
    result, out = study
    assert [failed(out, clients(seed)) for seed in range(1, 6)] == [set()] * 5
    for fault, level in ("blank", 1), ("scale", 10), ("sentinel", -999):
        assert not failed(out, damaged(clients(6), "weight", fault, level, 1))
    low = result.scan.groupby("factor").tolerated_low.min()
    for column, fault in ("usage", "blank"), ("plan", "blank"), ("plan", "new-category"):
        assert not failed(out, damaged(clients(7), column, fault, 1, low[f"{fault} {column}"] / 3))


@pytest.mark.slow
def test_great_expectations_fails_each_seen_fault_past_its_tolerated_share(study, failed):
    result, out = study
    faults = seen_faults(result)
    assert faults.fault.nunique() >= 9
    for seed, row in enumerate(faults.itertuples(), 10):
        table = damaged(clients(seed), row.column, row.fault, row.level, 1.5 * row.tolerated)
        assert failed(out, table) == {row.column}, row.factor


@pytest.mark.slow
@pytest.mark.parametrize("model", [score, "logistic"])
def test_a_file_with_rare_categories_and_unlabelled_rows_passes_its_own_suite(
    model, failed, tmp_path
):
    table = clients(0).assign(y=lambda t: t.y.mask(t.index % 50 == 0))
    table.loc[1:12, "plan"] = [f"rare {n % 4}" for n in range(12)]
    table.to_csv(file := tmp_path / "rows.csv", index=False)
    with pytest.warns(spdoe.SpdoeWarning):
        result = spdoe.stress(model, file, "y", out=tmp_path / "out", pdf=False, **ONLY_THE_SCAN)
    assert "unknown category" in set(result.limits.check)
    assert "rare" not in (tmp_path / "out/expectations.json").read_text("utf-8")
    assert not failed(tmp_path / "out", pd.read_csv(file))


def test_the_report_names_once_what_no_check_sees_and_agrees_with_the_table(study):
    result, out = study
    text, limits = text_of(out), result.limits.set_index(["column", "check"])
    assert text.count("No check of one column") == 1
    assert "mixed-up values in usage" in text.partition("No check of one column")[2][:600]
    assert not result.limits.filter(like="fault").stack().str.startswith("shuffle").any()
    advice = result.summary["recommendations"][1]
    assert "the share of missing values passes 0% in calls" in advice
    assert f"The {len(limits)} checks in limits.csv" in advice


def test_text_stays_text(study):
    result, out = study
    suite = json.loads((out / "expectations.json").read_bytes())["expectations"]
    (known,) = (e["kwargs"] for e in suite if e["meta"]["check"] == "unknown category")
    assert sorted(known["value_set"]) == sorted(PLANS)
    assert "=cmd()" in set(result.limits.value)
    assert "'=cmd()" in set(pd.read_csv(out / "limits.csv").value)


def test_a_loaded_study_writes_the_same_files(study, tmp_path, cli):
    result, out = study
    shutil.copy(out / "store.sqlite", tmp_path)
    loaded = spdoe.load(tmp_path)
    assert cli("report", tmp_path, "--no-pdf").exit_code == 0
    pd.testing.assert_frame_equal(loaded.limits, result.limits)
    for name in "limits.csv", "expectations.json":
        assert (tmp_path / name).read_bytes() == (out / name).read_bytes()


def test_an_older_folder_has_no_checks(tmp_path, cli):
    shutil.copy(Path(__file__).parents[1] / "execution/formats/2-stress/store.sqlite", tmp_path)
    assert cli("report", tmp_path, "--no-pdf").exit_code == 0
    assert spdoe.load(tmp_path).limits.empty
    assert {"scan.csv", "limits.csv", "expectations.json"} & set(os.listdir(tmp_path)) == {
        "scan.csv"
    }


def test_rows_in_groups_widen_the_sampling_error():
    table = clients(0).assign(client=np.arange(ROWS) // 100)
    table["usage"] = table.groupby("client").usage.transform("first")
    table["y"] = (np.random.default_rng(1).random(ROWS) < score(table)).astype(int)
    keys = {"faults": "shift", "columns": "usage", **ONLY_THE_SCAN}
    apart = spdoe.stress(score, table.drop(columns="client"), "y", group="none", **keys)
    together = spdoe.stress(score, table, "y", group="client", **keys)
    assert together.scan.tolerated.notna().any()
    assert (len(apart.limits) > 0, len(together.limits)) == (True, 0)


def test_a_range_from_few_groups_is_not_taken_for_certain():
    def table(seed):
        rng = np.random.default_rng(seed)
        income = np.repeat(rng.lognormal(3, 0.6, 30), 50)
        y = rng.random(1500) < expit((income - 25) / 10)
        return pd.DataFrame({"income": income, "client": np.arange(1500) // 50, "y": y})

    def model(rows):
        return expit((rows.income - 25) / 10)

    checks = 0
    for seed in range(4):
        keys = {"faults": ["scale", "sentinel"], "group": "client", **ONLY_THE_SCAN}
        limits = spdoe.stress(model, table(seed), "y", **keys).limits
        checks += len(limits)
        # One client is a thirtieth of a batch.
        assert (limits.query("check == 'outside a range'").alarm_high > 1 / 30).all()
    assert checks


def test_a_second_model_does_not_loosen_the_first_ones_limits():
    def labels(rows):
        return (score(rows) > 0.5).astype(int)

    table = clients(0).assign(y=lambda rows: np.random.default_rng(1).random(ROWS) < score(rows))
    keys = {"faults": "shift", "columns": "usage", "against": labels, **ONLY_THE_SCAN}
    with pytest.raises(spdoe.InputError, match=r"only labels.*balanced_accuracy"):
        spdoe.stress(score, table.astype({"y": int}), "y", **keys)
    named = spdoe.stress(score, table.astype({"y": int}), "y", measures="balanced_accuracy", **keys)
    assert (named.differences.difference == 0).all()


def test_aligning_is_not_recommended_against_a_code_in_few_rows():
    table = clients(0).assign(y=lambda rows: np.random.default_rng(1).random(ROWS) < score(rows))
    keys = {"faults": "sentinel", "columns": "usage", "remedies": ["align"], **ONLY_THE_SCAN}
    result = spdoe.stress(score, table.astype({"y": int}), "y", **keys | {"worst": 3})
    assert "helps" in set(result.remedies.verdict)
    assert "align" not in " ".join(result.summary["recommendations"])
