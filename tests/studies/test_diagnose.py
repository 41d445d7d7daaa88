"""The command `diagnose`: how it reads batches, and what it says. The damage is plain pandas."""

import json
import pickle
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import spdoe
from spdoe.commands.diagnose import fit
from spdoe.commands.diagnose.tallies import tally

NUMBERS = ["income", "debt", "age"]


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 70, rows)
    income = np.exp(3 + age / 100 + rng.normal(0, 0.3, rows)).round(2)
    debt = (0.2 * income + rng.gamma(4, 2, rows)).round(2)
    region = rng.choice(["north", "south", "01"], rows)
    risk = 0.2 * debt - 0.15 * income + 1.5 * (region == "01") + 1.2 + rng.logistic(size=rows)
    columns = {"income": income, "debt": debt, "age": age, "region": region}
    return pd.DataFrame(columns | {"late": np.where(risk > 0, "yes", "no")})


REFERENCE, CLEAN = loans(2000, 1), loans(1500, 2)


@pytest.fixture(scope="module")
def model():
    encoder = OneHotEncoder(handle_unknown="ignore"), ["region"]
    columns = make_column_transformer(encoder, (SimpleImputer(), NUMBERS))
    table = loans(2000, 0)
    steps = make_pipeline(columns, LogisticRegression(max_iter=1000))
    return steps.fit(table.drop(columns="late"), table.late)


@pytest.fixture(scope="module")
def diagnose(model):
    return lambda batch, **keys: spdoe.diagnose(model, REFERENCE, batch, "late", jobs=1, **keys)


def broken(table, share=0.3):
    hit = np.random.default_rng(3).random(len(table)) < share
    return table.assign(income=table.income.mask(hit, 12 * table.income))


def unlabelled(table):
    return table.drop(columns="late")


def auc(model, table):
    return roc_auc_score(table.late, model.predict_proba(unlabelled(table))[:, 1])


def faults(result):
    rows = result.causes[~result.causes.fault.isin(["population", "unexplained"])]
    return list(dict.fromkeys(zip(rows.fault, rows.column, strict=True)))


def caveats(result):
    return [limit["kind"] for limit in result.summary["limits"]]


def test_a_changed_unit_is_found_and_priced_without_labels(diagnose, model):
    result = diagnose(unlabelled(batch := broken(CLEAN)))
    assert faults(result) == [("scale", "income")]
    assert result.causes.level[0] == pytest.approx(12, rel=0.15)
    assert result.causes.share[0] == pytest.approx(0.3, abs=0.03)
    expected = result.summary["expected"]["roc_auc"]
    assert expected["low"] < auc(model, batch) < expected["high"] < auc(model, CLEAN)
    assert result.summary["clean"]["roc_auc"]["value"] == pytest.approx(auc(model, REFERENCE))
    assert (result.passed, result.summary["explained"]) == (False, True)
    assert "no-labels" in caveats(result)
    assert diagnose(unlabelled(batch), matters_if={"roc_auc": 0.5}, measures="roc_auc").passed


def test_with_labels_the_changes_sum_to_what_happened(diagnose, model):
    result = diagnose(batch := broken(CLEAN.query("age > 35")))
    changes = result.causes.query("measure == 'roc_auc'")
    assert changes.fault.tolist() == ["scale", "population", "unexplained"]
    assert changes.change.sum() == pytest.approx(auc(model, batch) - auc(model, REFERENCE))


def test_a_change_of_population_alone_passes(diagnose):
    result = diagnose(unlabelled(CLEAN.query("age > 45")))
    assert result.passed
    assert set(result.causes.fault) == {"population"}


def test_labels_that_show_harm_without_a_fault_are_reported(diagnose):
    result = diagnose(CLEAN.assign(late=CLEAN.late.to_numpy()[::-1]))
    assert "worse-than-expected" in caveats(result)
    assert "unexplained" in result.summary["findings"][-1]


def test_a_batch_that_is_not_explained_does_not_pass(diagnose, monkeypatch):
    core = fit.diagnose
    monkeypatch.setattr(fit, "diagnose", lambda *a: replace(core(*a), unexplained=("scores",)))
    result = diagnose(unlabelled(CLEAN))
    assert (result.passed, result.summary["explained"]) == (False, False)
    assert "do not trust the expected values" in repr(result)
    assert "Expect " not in repr(result)


def test_labels_of_only_some_rows_are_not_used(diagnose, model):
    result = diagnose(CLEAN.assign(late=CLEAN.late.where(CLEAN.debt > 12)))
    assert result.summary["observed"] == {}
    assert "some-labels" in caveats(result)
    nearly = diagnose(CLEAN.assign(late=CLEAN.late.where(CLEAN.index >= 5)))
    assert nearly.summary["observed"]["roc_auc"]["value"] == pytest.approx(auc(model, CLEAN[5:]))


def test_costs_come_from_the_rows_of_the_batch(diagnose, model):
    costs = {"false_negative": "debt", "false_positive": 5}
    result = diagnose(CLEAN, costs=costs, measures="cost")
    wrong = model.predict(unlabelled(CLEAN)) != CLEAN.late
    cost = (wrong * np.where(CLEAN.late == "yes", CLEAN.debt, 5)).mean()
    assert result.summary["observed"]["cost"]["value"] == pytest.approx(cost)
    assert result.summary["matters_if"]["cost"] == pytest.approx(0.05 * cost, rel=0.3)


SAVED = {
    "plain.csv": lambda table, path: table.to_csv(path, index=False),
    "german.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "capitals.csv": lambda table, path: table.rename(columns=str.upper).to_csv(path),
    "reordered.tsv": lambda table, path: table.iloc[:, ::-1].assign(x=1).to_csv(path, sep="\t"),
    "spaced.csv": lambda table, path: path.write_text(table.to_csv().replace(",", ", ")),
    "typed.parquet": lambda table, path: table.to_parquet(path),
    "sheet.xlsx": lambda table, path: table.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_model_the_same_rows_as_a_frame(name, diagnose, model, tmp_path):
    SAVED[name](CLEAN[:400], tmp_path / name)
    result = diagnose(tmp_path / name)
    assert result.summary["observed"]["roc_auc"]["value"] == pytest.approx(auc(model, CLEAN[:400]))
    assert result.passed
    assert faults(result) == []


def test_a_code_keeps_its_zero_in_a_file_that_has_only_codes(diagnose, model, tmp_path):
    (batch := CLEAN.query("region == '01'")).to_csv(tmp_path / "batch.csv", index=False)
    result = diagnose(tmp_path / "batch.csv", measures="CR")
    correct = model.score(unlabelled(batch), batch.late)
    assert result.summary["observed"]["CR"]["value"] == pytest.approx(correct)


def test_spaces_in_a_file_reach_the_model(diagnose, model, tmp_path):
    (batch := CLEAN.assign(region=CLEAN.region + " ")).to_csv(tmp_path / "b.csv", index=False)
    result = diagnose(tmp_path / "b.csv")
    assert result.summary["observed"]["roc_auc"]["value"] == pytest.approx(auc(model, batch))
    assert faults(result) == [("respell", "region")]


MISMATCHED = {
    "absent": (lambda table: table.drop(columns="debt"), "the column debt is absent"),
    "renamed": (lambda table: table.rename(columns={"debt": "x"}).assign(z=1), "is now named x"),
    "retyped": (
        lambda table: table.assign(debt=table.debt.astype(object).mask(table.index < 150, "high")),
        "10% of the rows, debt holds text instead of numbers",
    ),
}


@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize("fault", MISMATCHED)
def test_a_column_that_the_model_cannot_take_is_a_finding(fault, in_a_file, diagnose, tmp_path):
    damage, words = MISMATCHED[fault]
    (batch := damage(CLEAN)).to_csv(tmp_path / "batch.csv", index=False)
    result = diagnose(tmp_path / "batch.csv" if in_a_file else batch)
    assert faults(result)[0] == (fault, "debt")
    assert ("blank", "debt") not in faults(result)
    assert result.summary["findings"][0] == "The model fails on this batch."
    assert words.casefold() in repr(result).casefold()
    assert (result.passed, result.summary["expected"]) == (False, {})


def test_numbers_as_text_are_reported_though_the_model_takes_them(diagnose):
    result = diagnose(CLEAN.astype({"age": str}))
    assert faults(result) == [("retyped", "age")]
    assert result.passed


def test_another_spelling_of_dates_is_a_finding():
    def score(rows):
        return pd.to_datetime(rows.day, format="%Y-%m-%d").dt.dayofweek / 10 + 0.1

    days = pd.Series(np.random.default_rng(0).choice(pd.date_range("2024-01-01", periods=90), 600))
    reference = REFERENCE[:600].assign(day=days.dt.strftime("%Y-%m-%d"))
    batch = CLEAN[:600].assign(day=days.dt.strftime("%d/%m/%Y"))
    result = spdoe.diagnose(score, reference, batch, "late", jobs=1)
    assert "day has dates like nn/nn/yyyy instead of yyyy-nn-nn" in repr(result)
    assert result.batches.status[0] == "error"


ODD = {
    "one row repeated": lambda table: table.iloc[[0] * 300],
    "no values": lambda table: table.mask(table.notna()),
    "other columns": lambda table: table.set_axis(list("vwxyz"), axis=1).assign(v=0, w=0, x=0),
    "new categories": lambda table: table.assign(region="moon"),
    "infinite numbers": lambda table: table.assign(debt=table.debt.mask(table.age > 60, np.inf)),
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_batch_gets_a_verdict_and_a_report(name, diagnose, tmp_path):
    result = diagnose(ODD[name](CLEAN), out=tmp_path, pdf=False)
    assert result.batches.status[0] in ("error", "harmed", "unexplained")
    assert "does not pass if" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("batch", "keys", "words"),
    [
        (CLEAN[:199], {}, "199 of the 200 rows .* too small to judge"),
        ([CLEAN] * 101, {}, "from 1 to 100 batches"),
        (CLEAN, {"by": "income"}, "the limit is 100"),
        (CLEAN, {"by": "week"}, "week"),
        (CLEAN.assign(day=["01/02/2024", "02/03/2024"] * 750), {"by": "day"}, "the month first"),
        (3, {}, "a batch should be"),
    ],
)
def test_mistakes_are_named(batch, keys, words, diagnose):
    with pytest.raises(spdoe.InputError, match=words):
        diagnose(batch, **keys)


def test_a_classifier_that_is_not_fitted_is_refused():
    with pytest.raises(spdoe.InputError, match="already fitted"):
        spdoe.diagnose("lda", REFERENCE, CLEAN, "late", jobs=1)


def months():
    """Five months, of which the last has few rows. The fault begins in March."""
    table = loans(2480, 4)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index // 20, "D")
    return pd.concat([table[table.day < "2024-03"], broken(table[table.day >= "2024-03"])])


@pytest.mark.parametrize("spelling", [None, "%d.%m.%Y", "%Y-%m-%dT%H:%M:%S+01:00"])
def test_a_timeline_shows_when_a_fault_began(spelling, diagnose):
    table = unlabelled(months()).sample(frac=1, random_state=0)
    result = diagnose(
        table.assign(day=table.day.dt.strftime(spelling)) if spelling else table, by="day"
    )
    statuses = dict(zip(result.batches.batch, result.batches.status, strict=True))
    assert list(statuses) == [f"2024-0{n}" for n in range(1, 6)]
    assert list(statuses.values()) == ["passed", "passed", "harmed", "harmed", "skipped"]
    assert result.summary["division"] == "by month of day"
    assert "Since 2024-03, income is" in repr(result)
    assert "under 200 rows: 2024-05 (60)" in repr(result)


def test_dividing_by_a_predictor_does_not_make_it_look_stuck(diagnose):
    result = diagnose(unlabelled(CLEAN), by="region")
    assert faults(result) == []
    assert result.passed


@pytest.fixture
def files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("prod.pkl").write_bytes(pickle.dumps(model))
    tables = {"holdout": REFERENCE, "good": CLEAN, "bad": broken(CLEAN), "few": CLEAN[:50]}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)


def test_the_command_suits_a_pipeline(files, cli, unchecked, monkeypatch):
    words = "--target", "late", "--jobs", 1, "--no-report"
    assert cli("diagnose", "prod.pkl", "holdout.csv", "good.csv", *words).exit_code == 0
    every = "diagnose", "prod.pkl", "holdout.csv", "good.csv", "bad.csv", "few.csv", *words
    assert cli(*every).exit_code == 3
    cases = ElementTree.parse("reports/good/batches.xml").iter("testcase")
    assert [(case.get("name"), case[0].tag) for case in cases] == [
        ("good.csv", "system-out"), ("bad.csv", "failure"), ("few.csv", "skipped"),
    ]  # fmt: skip
    written = pd.read_csv("reports/good/causes.csv")
    summary = json.loads(Path("reports/good/summary.json").read_text("utf-8"))
    assert summary["command"].endswith("holdout.csv good.csv bad.csv few.csv --target late")

    monkeypatch.setattr(fit, "diagnose", None)  # any new diagnosis would fail
    assert "income is" in cli(*every).stdout
    assert spdoe.load("reports/good").causes.change.tolist() == pytest.approx(written.change)


@pytest.mark.slow
@pytest.mark.parametrize("mishap", ["os._exit(1)", "time.sleep(600)"])
def test_a_crash_or_a_hang_on_a_batch_is_the_models_failure(mishap, files):
    Path("serve.py").write_text(
        "import os, time\n"
        "def score(rows):\n"
        f"    if (rows.age == 999).any(): {mishap}\n"
        "    return 1 / (1 + rows.income / rows.debt)\n"
    )
    batches = {"good": CLEAN, "bad": CLEAN.assign(age=CLEAN.age.mask(CLEAN.index == 7, 999))}
    limit = 4 if "sleep" in mishap else None
    result = spdoe.diagnose("serve.py:score", REFERENCE, batches, "late", jobs=1, time_limit=limit)
    assert [batch["status"] for batch in result.summary["batches"]] == ["passed", "error"]


def test_a_failure_of_the_replay_is_not_blamed_on_the_model(diagnose, monkeypatch):
    monkeypatch.setattr(fit, "diagnose", lambda *_: 1 / 0)
    result = diagnose(CLEAN)
    assert (result.passed, result.batches.status[0]) == (False, "unjudged")
    assert "failed" in caveats(result)


@pytest.mark.slow
@pytest.mark.parametrize("by", [None, "day"])
def test_page_one_fits_one_page(by, diagnose, pdf_pages, tmp_path):
    table = months()
    table = table.assign(
        debt=table.debt.mask(table.index % 2 == 0), region=table.region.str.upper()
    )
    diagnose(unlabelled(table), out=tmp_path, **({"by": by} if by else {}))
    first = pdf_pages(tmp_path / "report.pdf")[0]
    assert "times too large" in first
    assert "cannot be seen without labels" in first


@given(st.integers(0, 99), st.integers(30, 400), st.sampled_from([0, 1, 3]))
def test_a_tally_counts_rows_and_shows_neither_few_of_them_nor_an_extreme(seed, rows, decimals):
    rng = np.random.default_rng(seed)
    reference, batch = rng.lognormal(size=(2, rows)).round(decimals)
    reference[0], batch[0], batch[1 : rows // 2] = 987654, 876543, np.nan
    found = tally(reference, batch, None)
    for shares in (found.reference, found.batch):
        assert all(share == 0 or round(share * rows) >= 10 for share in shares)
        assert 1 - 9 * 14 / rows <= sum(shares) <= 1.001
    assert found.batch[-1] == pytest.approx(np.isnan(batch).mean(), abs=1e-4)
    assert not any("87654" in label for label in found.labels)


@pytest.mark.parametrize("seed", range(6))
def test_a_factor_is_either_exact_or_called_rough(seed, model):
    reference, batch = loans(300, 10 + seed), unlabelled(loans(300, 20 + seed))
    for column in ("age", "debt"):
        damaged = batch.assign(**{column: batch[column] * 12})
        said = spdoe.diagnose(model, reference, damaged, "late", jobs=1).causes.description[0]
        assert said.startswith((f"{column} is 12 times", f"{column} is about 1"))
