"""The faults that are scanned by default, against plain pandas, and in samples of the rows."""

import pickle

import cloudpickle
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

import spdoe
from spdoe.inputs.dates import DateSpelling
from spdoe.robustness.incidents import read_faults
from tests.evaluation.scan import Scan
from tests.helpers import table_study

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = 2000
IN_TIME = {"split": {"time": "when"}, "group": "machine"}


def readings(rows=ROWS):
    rng = np.random.default_rng(0)
    minutes = rng.permutation(rows) * 97
    table = pd.DataFrame(
        {
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"),
            "machine": rng.choice([f"m{i}" for i in range(25)], rows),
            "temp": rng.normal(5, 10, rows),
            "income": np.where(rng.random(rows) < 0.2, np.nan, rng.lognormal(3, 0.8, rows)),
            "calls": rng.poisson(0.7, rows),
            "ratio": rng.beta(2, 2, rows),
            "smoker": rng.integers(2, size=rows),
            "paperless": rng.random(rows) < 0.5,
            "depot": rng.choice(["North", "South", None], rows),
            "origin": pd.Categorical(rng.choice(["JFK", "LGA"], rows)),
            "zip": rng.choice(["01067", "10115"], rows),
            "ticket": [f"T-{i}" for i in rng.permutation(rows)],
            "order_id": 1000 + rng.permutation(rows),
            "version": 3,
            "unused": np.nan,
        }
    )
    return table.assign(y=(table.temp + rng.normal(0, 5, rows) > 5).astype(int))


TABLE = readings()
X = TABLE.drop(columns="y")


class Fitted:
    """A model that reads every column, also that of the groups."""

    classes_, feature_names_in_ = np.array([0, 1]), X.columns.to_numpy(object)

    def predict_proba(self, rows):
        return np.tile([0.4, 0.6], (len(rows), 1))


@pytest.fixture(scope="module")
def scan():
    return Scan(TABLE, Fitted(), **IN_TIME)


def test_levels_are_read_in_every_form_and_again_from_the_result():
    for text in ("scale=0.1,scale=60", ["scale=0.1", "scale=60"], "{scale: [0.1, 60]}"):
        assert read_faults(text) == {"scale": (0.1, 60)}
    faults = read_faults("all,sentinel=-1,sentinel=n/a,respell=space,scale,scale=60")
    assert faults["blank"] == ()
    assert (faults["sentinel"], faults["scale"]) == ((-1, "n/a"), (10, 0.1, 60))
    assert read_faults(faults) == faults
    for wrong, message in [("scale=1", "nothing"), ("respell=0.5", "share"), ("prior", "blank")]:
        with pytest.raises(spdoe.InputError, match=message):
            read_faults(wrong)


def test_each_column_gets_the_faults_that_can_happen_there(scan):
    every, codes = {"blank", "stuck", "shuffle", "stale"}, {"sentinel", "sentinel at -999"}
    numbers = {"scale", "scale at 0.1", "shift", "shift at -1", "noise", "outliers"} | codes | every
    text = {"new-category", "respell", "respell at space"} | every
    assert {name: scan.of(name) for name in X} == {
        "when": every | {"shift", "shift at -8"},
        "machine": text - {"stale"},
        "temp": numbers | {"swap-columns and income"},
        "income": numbers | {"fill", "swap-columns and calls"},
        "calls": numbers | {"swap-columns and ratio"},
        "ratio": numbers,
        "smoker": every | codes | {"swap-categories"},
        "paperless": every | {"sentinel", "swap-categories"},
        "depot": text | {"fill", "swap-categories", "swap-columns and origin"},
        "origin": text | {"swap-categories"},
        "zip": every | codes | {"new-category", "swap-categories"},
        "ticket": text,
        "order_id": every | codes | {"new-category"},
        "version": {"blank", "scale", "scale at 0.1", "outliers", "swap-columns and unused"}
        | codes,
        "unused": {"fill"} | codes,
    }
    assert not any(i.kind.name == "stale" for i in Scan(TABLE).incidents.values())
    assert "stale temp" in Scan(TABLE, group="machine").incidents


def test_every_incident_changes_its_columns_and_shows_in_the_matrix(scan):
    assert_frame_equal(scan.rows(), X)
    for name, incident in scan.incidents.items():
        split = scan.split(name)
        after = split.frame("test")[list(scan.source.names)].astype(object)
        before = X[after.columns].astype(object)
        differs = (after.ne(before) & ~(after.isna() & before.isna())).to_numpy()
        same = np.isclose(split.X_test, scan.whole.X_test, rtol=0, atol=0, equal_nan=True)
        assert np.array_equal(differs, ~same), name
        assert tuple(np.flatnonzero(differs.any(axis=0))) == incident.aim.columns, name


def by_pandas():
    history = X.sort_values("when").groupby("machine")
    place = history.cumcount().reindex(X.index)
    first = history.income.transform("first", skipna=False)
    return {
        "stale income": {"income": history.income.shift().reindex(X.index).mask(place == 0, first)},
        "sentinel calls at -999": {"calls": -999},
        "sentinel paperless": {"paperless": False},
        "fill income": {"income": X.income.fillna(0)},
        "fill depot": {"depot": X.depot.fillna("0")},
        "fill unused": {"unused": 0.0},
        "scale temp at 0.1": {"temp": X.temp * 0.1},
        "shift temp at -1": {"temp": X.temp - X.temp.std()},
        "respell depot": {"depot": X.depot.str.upper()},
        "respell origin": {"origin": X.origin.str.lower()},
        "respell ticket at space": {"ticket": X.ticket + " "},
        "new-category order_id": {"order_id": X.order_id.max() + 1},
        "swap-columns income and calls": {"income": X.calls, "calls": X.income},
        "swap-columns depot and origin": {"depot": X.origin, "origin": X.depot},
        "swap-categories smoker": {"smoker": 1 - X.smoker},
        "swap-categories paperless": {"paperless": ~X.paperless},
        "blank machine": {"machine": None},
        "shift when at -8": {"when": X.when - pd.Timedelta(hours=8)},
    }


def plain(column):
    if pd.api.types.infer_dtype(column) in ("integer", "floating"):
        return column.astype(float)
    return column.astype(object).map(str).where(column.notna(), "")


@pytest.mark.parametrize("form", ["pandas", "nullable", "arrow", "polars", "csv", "parquet"])
def test_the_incidents_are_what_a_pandas_script_makes(form, tmp_path):
    table = {
        "pandas": lambda: TABLE,
        "nullable": lambda: TABLE.convert_dtypes(),
        "arrow": lambda: TABLE.convert_dtypes(dtype_backend="pyarrow"),
        "polars": lambda: pl.from_pandas(TABLE),
        "csv": lambda: TABLE.to_csv(tmp_path / "t.csv", index=False) or tmp_path / "t.csv",
        "parquet": lambda: TABLE.to_parquet(tmp_path / "t.parquet") or tmp_path / "t.parquet",
    }[form]()
    scan = Scan(table, Fitted(), **IN_TIME)
    for name, columns in by_pandas().items():
        rows = scan.rows(name, 1.0 if name.startswith("swap") else None)
        rows, expected = rows.to_pandas() if form == "polars" else rows, X.assign(**columns)
        for column in columns:
            assert_series_equal(plain(rows[column]), plain(expected[column]), obj=name)


def test_noise_and_shifts_keep_values_possible_and_round_without_bias(scan):
    for kind in ("noise {}", "shift {}", "shift {} at -1", "outliers {}"):
        income, calls, ratio = (scan.rows(kind.format(c))[c] for c in ("income", "calls", "ratio"))
        assert income.min() > 0
        assert (calls.min() >= 0, calls.dtype) == (True, X.calls.dtype)
        assert ratio.between(0, 1, "neither").all()
    assert scan.rows("outliers income").income.max() > 3 * X.income.max()
    steps = scan.rows("shift calls", 0.3).calls - X.calls
    assert set(steps) == {0, 1}
    assert steps.mean() == pytest.approx(0.3 * X.calls.std(), abs=4 * 0.44 / ROWS**0.5)


def test_a_sample_gets_the_faults_of_the_whole_and_the_same_draws_as_any_other(scan):
    rows = np.random.default_rng(1).permutation(np.flatnonzero(TABLE.temp > 15))
    sample, everything = scan.whole.sample(rows), scan.whole.sample(np.arange(ROWS))
    for name, incident in scan.incidents.items():
        level = 1.0 if incident.kind.unit == "share" else None
        found = scan.rows(name, level, sample).astype(object)
        assert_frame_equal(found, scan.rows(name, level, everything).iloc[rows].astype(object))
        drawn = incident.kind.name in ("shuffle", "noise", "outliers") or "shift calls" in name
        if not drawn:
            assert_frame_equal(found, scan.rows(name, level).iloc[rows].astype(object), obj=name)
    donated = scan.rows("shuffle temp", clean=sample).temp
    assert (donated != X.temp.iloc[rows]).all()
    assert donated.mean() == pytest.approx(X.temp.mean(), abs=4 * X.temp.std() / len(rows) ** 0.5)
    noise = (scan.rows("noise temp", clean=everything).temp - X.temp) / X.temp.std()
    assert [noise.mean(), noise.std(), noise.autocorr()] == pytest.approx([0, 1, 0], abs=0.09)
    hit = scan.rows("blank temp", 0.3, everything).temp.isna()
    assert hit.mean() == pytest.approx(0.3, abs=0.04)


def test_the_faults_can_be_sent_to_a_worker(scan):
    names = [scan.defined(name).fault.name for name in scan.incidents]
    assert set(names) <= set(pickle.loads(cloudpickle.dumps(scan.source)).settings)


@given(
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.250Z", "%Y-%m-%dT%H:%M+01:00", "%d.%m.%Y %H:%M",
            "%d/%m/%y", "%m/%d/%Y %I:%M %p", "%d-%b-%Y %H:%M", "%B %d, %Y", "%Y/%m/%d",
        ]
    ),
    st.integers(-20_000, 20_000),
)  # fmt: skip
@settings(max_examples=40)
def test_a_date_in_text_keeps_its_spelling(pattern, quarters):
    times = pd.date_range("2023-12-25", periods=60, freq="157h")
    times = times if ":" in pattern else times.normalize()
    texts = times.strftime(pattern).tolist()
    shifted = [DateSpelling.of(texts).shifted(text, quarters / 4) for text in texts]
    assert shifted == (times + pd.Timedelta(minutes=15 * quarters)).strftime(pattern).tolist()


def test_dates_keep_their_lack_of_zeros_and_move_by_a_day_if_they_have_no_clock():
    texts = ["1.3.2024 0:30", "15.11.2024 23:05", "soon"]
    shifted = [DateSpelling.of(texts).shifted(text, -1) for text in texts]
    assert shifted == ["29.2.2024 23:30", "15.11.2024 22:05", "soon"]
    rows = Scan(TABLE[["temp", "y"]].assign(day=X.when.dt.date)).rows("shift day at -24")
    assert rows.day.tolist() == (X.when - pd.Timedelta(days=1)).dt.date.tolist()


def as_factor(**keys):
    return Scan(TABLE, Fitted(), factors={"f": {"levels": [0, 1]} | keys}, **IN_TIME)


def doubled(X, y, level, rng):
    return X.assign(temp=X.temp * (1 + level))


@pytest.mark.parametrize(
    ("fault", "level", "share"),
    [("scale", 3, 0.2), ("shift", 1, 0.2), ("noise", 1, 0.2), ("sentinel", 0, 0.2),
     (doubled, 1, 0.2), ("blank", 0.5, 0.1)],
)  # fmt: skip
def test_a_share_limits_a_fault_to_some_of_the_rows_that_where_selects(fault, level, share):
    scan = as_factor(fault=fault, columns="temp", share=0.2, where={"income": None})
    hit = scan.rows("f", level).temp != X.temp
    assert hit.sum() == hit[X.income.isna()].sum() == round(share * X.income.isna().sum())


def test_null_may_stand_among_the_values_of_text():
    scan = as_factor(fault="blank", columns="temp", where={"depot": [None, "north"]})
    assert scan.rows("f", 1).temp.isna().equals((X.depot != "South").astype(bool))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fault": "scale", "columns": "smoker"}, "only 0 and 1.*under numeric"),
        ({"fault": "shift", "columns": ["temp", "when"]}, "'when' holds dates"),
        ({"fault": "respell", "columns": "zip"}, "with letters"),
        ({"fault": "swap-columns", "columns": "temp"}, "exactly two"),
        ({"fault": "swap-columns", "columns": ["temp", "depot"]}, "same type"),
        ({"fault": "sentinel", "columns": "temp", "levels": [None, "n/a"]}, "holds numbers"),
        ({"fault": "blank", "where": {"income": [3, None]}}, "both ends"),
        ({"fault": "blank", "where": {"temp": None}}, "no row"),
        ({"fault": "blank", "share": 20}, "share"),
    ],
)
def test_a_factor_that_cannot_apply_is_refused(keys, message):
    with pytest.raises(spdoe.InputError, match=message):
        as_factor(**keys).defined("f")


@pytest.mark.parametrize(
    ("keys", "level", "words"),
    [
        ({"fault": "blank", "columns": ["temp", "calls"]}, 0.2,
         "temp and calls are missing in 20% of the rows"),
        ({"fault": "scale", "columns": "temp", "share": 0.5, "where": {"calls": [1, 3]}}, 0.1,
         "temp is 10 times too small in 50% of the rows where calls is from 1 to 3"),
        ({"fault": "shift", "columns": "when", "where": {"income": None}}, -5,
         "when is 5 hours too early where income is missing"),
        ({"fault": "respell", "columns": "origin"}, "case", "origin is in lower case"),
        ({"fault": "sentinel", "columns": "temp"}, -999, "temp is −999"),
        ({"fault": doubled}, 1, "the fault “f” occurs"),
        ({"fault": doubled, "levels": [0, 2.5]}, 2.5, "the fault “f” occurs at the level 2.5"),
        ({"fault": doubled, "says": "temp is doubled"}, 1, "temp is doubled"),
        ({"fault": doubled, "says": "temp {x} grows by {level}"}, 3, "temp {x} grows by 3"),
    ],
)  # fmt: skip
def test_a_factor_reads_as_a_clause(keys, level, words):
    assert as_factor(**keys).defined("f").condition(level) == words


def by_hour_and_depot(rows):
    return (0.3 + 0.3 * (rows.when.dt.hour >= 12) + 0.2 * (rows.depot == "North")).to_numpy(float)


def test_screen_takes_each_kind_as_a_factor_and_dates_that_a_factor_names():
    table = TABLE.assign(y=(np.random.default_rng(1).random(ROWS) < by_hour_and_depot(X)) * 1)
    factors = {
        "zone": {"fault": "shift", "columns": "when", "levels": [0, 6]},
        "recased": {"fault": "respell", "columns": "depot", "levels": ["none", "case"]},
        "coded": {"fault": "sentinel", "columns": "temp", "levels": [None, -999]},
        "filled": {"fault": "fill", "columns": "income", "levels": ["none", 0]},
        "swapped": {"fault": "swap-columns", "columns": ["temp", "ratio"], "levels": [0, 1]},
        "late": {"fault": "stale", "columns": "calls", "levels": [0, 2]},
    }
    study = table_study(table, factors=factors, measures=["Brier"], design="full")
    study["classifiers"] = {"m": {"fitted": by_hour_and_depot}}
    with pytest.raises(spdoe.InputError, match="needs the time"):
        spdoe.screen(study, jobs=1)
    study["data"]["split"] = {"time": "when"}
    runs = spdoe.screen(study, jobs=1, report=False).results
    moved = X.assign(when=X.when + pd.Timedelta(hours=6), depot=X.depot.str.upper())
    found = runs[(runs.zone == 6) & (runs.recased == "case")].Brier
    assert found.to_numpy() == pytest.approx(2 * np.mean((by_hour_and_depot(moved) - table.y) ** 2))
    result = spdoe.screen(study | {"factors": {"recased": factors["recased"]}}, jobs=1)
    assert "hurt most by recased: when depot is in upper case, " in " ".join(str(result).split())


def test_a_trained_model_breaks_at_a_number_of_stale_rows(tmp_path):
    factors = {"late": {"fault": "stale", "columns": "temp", "levels": [0, 3]}}
    study = table_study(TABLE, factors=factors, breaking_points=True, matters_if=0.02)
    study["data"]["group"] = "machine"
    result = spdoe.screen(study, jobs=1, out=tmp_path, pdf=False)
    # The readings are independent, so a stale one says nothing of the class.
    assert result.results.query("late == 3").CR.mean() == pytest.approx(0.5, abs=0.06)
    assert "1 row " in str(result)
