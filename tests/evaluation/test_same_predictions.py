"""For random tables, pipelines and faults, a model predicts in spdoe what it predicts outside.

Only the random draws come from spdoe. The damage that it is compared with is plain pandas.
"""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from spdoe.evaluation.evaluate import evaluate
from spdoe.evaluation.faults.aim import Draws
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.evaluation.settings import defaults
from tests.evaluation.scan import STREAMS, Scan

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = 120
DAYS = pd.date_range("2024-01-05", periods=5, freq="37D")
MONEY = [Decimal(text) for text in ("0.10", "19.99", "-3.25", "100.00", "7.07")]
#: Five values of each type, and how a model reads that type.
TYPES = {
    "float": ([0.1, -2.5, 3.75, np.nan, 1e3], float, "number"),
    "float32": ([0.1, -2.5, 3.75, 8, 1e3], "float32", "number"),
    "infinite": ([0.5, np.inf, 3, -np.inf, 2], float, "number"),
    "int8": ([100, -5, 20, 127, 0], "int8", "number"),
    "uint8": ([200, 5, 20, 255, 0], "uint8", "number"),
    "nullable": ([100, None, 20, 127, 0], "Int8", "number"),
    "nullable float": ([0.5, None, 2.25, 12, 0], "Float32", "number"),
    "arrow int": ([100, None, 20, 30000, 0], "int16[pyarrow]", "number"),
    "decimal": (MONEY, object, "decimal"),
    "arrow decimal": (MONEY, pd.ArrowDtype(pa.decimal128(5, 2)), "decimal"),
    "duration": (pd.to_timedelta([5, 90, 4000, 86400, 61], "s"), "timedelta64[s]", "duration"),
    "date": (DAYS, "datetime64[ns]", "date"),
    "zoned": (DAYS.tz_localize("Europe/Berlin"), "datetime64[us, Europe/Berlin]", "date"),
    "arrow date": (DAYS.date, "date32[pyarrow]", "date"),
    "text": (["north", "NA", "south", "None", "süd"], object, "text"),
    "padded": ([" a", " b", "b", "c ", " d"], object, "text"),
    "digits": (["01067", "02134", "10115", "04109", "1067"], object, "text"),
    "true text": (["true", "false", "true", "false", "false"], object, "text"),
    "string": (["a", None, "b", "c", "d"], "string", "text"),
    "arrow text": (["a", None, "b", "c", "d"], pd.ArrowDtype(pa.string()), "text"),
    "category": (list("lmhxl"), pd.CategoricalDtype(list("lmhxz")), "text"),
    "ordered": (list("lmhxl"), pd.CategoricalDtype(list("lmhx"), ordered=True), "text"),
    "coded": ([10, 20, 30, 40, 10], "category", "text"),
    "bool": ([True, False, True, False, False], bool, "flag"),
    "boolean": ([True, None, True, False, False], "boolean", "flag"),
}
#: The types that an encoder's categories or LightGBM's schema determine in a CSV file.
IN_CSV = ["float", "int8", "nullable", "text", "padded", "digits", "true text", "category"]
FOR_LIGHTGBM = ["float", "infinite", "int8", "nullable", "category", "ordered", "coded", "boolean"]
SOURCES = ["frame", "parquet", "polars", "csv", "csv, lightgbm"]
FAULTS = {name: 0.4 if kind.unit == "share" else () for name, kind in KINDS.items() if kind.scanned}
FAULTS |= {"shift": [-1.5, -30], "noise": 0.5}


def draw(rng, names):
    frame, odds = {}, rng.logistic(size=2 * ROWS)
    for name in names:
        values, kind, _ = TYPES[name]
        picked = rng.integers(5, size=2 * ROWS)
        frame[name] = pd.Series([list(values)[i] for i in picked], dtype=object).astype(kind)
        odds += rng.normal(size=5)[picked]
    frame = pd.DataFrame(frame).set_axis(rng.permutation(2 * ROWS))
    return frame, (odds > np.median(odds)).astype(int)


def as_features(table):
    """Read each column in a way that only its own type allows."""
    features = []
    for name, column in table.items():
        reads = TYPES[name][2]
        if reads == "decimal":
            column = each(column, lambda x: x * Decimal(1))
        elif reads in ("date", "duration"):
            column = column.dt.day if reads == "date" else column.dt.total_seconds()
        elif reads == "number":
            assert column.dtype.kind in "iuf"
        elif reads == "text" and name != "coded":
            column = each(column, lambda x: sum(repr(x).encode()) % 17)
        features.append(column if isinstance(column, np.ndarray) else each(column, float))
    return np.arcsinh(np.nan_to_num(np.column_stack(features).clip(-1e9, 1e9), nan=-7))


def each(column, read):
    """Read each value as a number, and leave the gaps."""
    values = column.to_numpy(object)
    known, numbers = ~pd.isna(values), np.full(len(values), np.nan)
    numbers[known] = [read(value) for value in values[known]]
    return numbers


def pipeline(names, source):
    if source == "csv, lightgbm":
        return LGBMClassifier(n_estimators=8, min_child_samples=3, verbose=-1, n_jobs=1)
    if source == "csv":
        gaps = SimpleImputer(strategy="constant", fill_value="gap")
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        steps = [
            (
                name,
                make_pipeline(gaps, encoder) if TYPES[name][2] == "text" else SimpleImputer(),
                [name],
            )
            for name in names
        ]
        return make_pipeline(ColumnTransformer(steps), StandardScaler(), LogisticRegression())
    first = [FunctionTransformer(from_polars)] if source == "polars" else []
    return make_pipeline(*first, FunctionTransformer(as_features), LogisticRegression())


def from_polars(frame):
    return frame.to_pandas(use_pyarrow_extension_array=True)


def wrapped(turn, model, X, y):
    wrappers = [
        lambda: model,
        lambda: GridSearchCV(model, {}, cv=2),
        lambda: CalibratedClassifierCV(model, cv=2),
        lambda: CalibratedClassifierCV(FrozenEstimator(model.fit(X, y)), cv=2),
        lambda: VotingClassifier([("a", model), ("b", model)], voting="soft"),
        lambda: StackingClassifier([("a", model)], cv=2),
        lambda: FixedThresholdClassifier(model, threshold=0.3),
    ]
    return wrappers[turn % len(wrappers)]().fit(X, y)


def floats(column):
    column = column.dt.total_seconds() if column.dtype.kind == "m" else column
    return column.astype(object).where(column.notna(), np.nan).astype(float)


def like(column, numbers):
    if column.dtype.kind == "m":
        return pd.to_timedelta(numbers.round(6), "s")
    return (
        numbers.map(lambda x: Decimal(f"{x:.10f}"), "ignore")
        if TYPES[column.name][2] == "decimal"
        else numbers
    )


def replaced(column, hit, values):
    """Set cells through plain objects, which can hold anything."""
    mixed = column.astype(object).mask(hit, values)
    if column.dtype == "category":
        return pd.Series(pd.Categorical(mixed.tolist()), column.index)
    if TYPES[column.name][2] == "flag":
        return mixed.astype(column.dtype)
    return mixed if TYPES[column.name][2] != "date" else pd.to_datetime(mixed)


def damaged(column, fault, level, draws):
    hit = draws.hit(level) if KINDS[fault].unit == "share" else None
    if fault == "shuffle":
        order = np.argsort(draws.uniform("donors"))
        donors = pd.Series(np.roll(order, 1), order).sort_index().to_numpy()
        return column.iloc[np.where(hit, donors, np.arange(ROWS))].set_axis(column.index)
    if fault == "blank":
        return column.astype(object if column.dtype == bool else column.dtype).mask(hit)
    if fault == "shift" and TYPES[column.name][2] == "date":
        return replaced(column, column.notna(), pd.to_datetime(column) + pd.Timedelta(hours=level))
    if fault == "respell":
        spelled = column.astype(object).map(
            str.upper if level == "case" else "{} ".format, "ignore"
        )
        return replaced(column, column.notna(), spelled)
    if fault in ("sentinel", "fill"):
        hit = column.isna() if fault == "fill" else np.ones(ROWS, bool)
        if TYPES[column.name][2] in ("text", "flag"):
            usual = column.dropna().tolist()[0]
            code = "false" if column.name == "true text" else type(usual)(level)
            return replaced(column, hit, code)
        return like(column, floats(column).mask(hit, level))
    if TYPES[column.name][2] in ("text", "flag", "date"):
        values = sorted(column.dropna().unique().tolist(), key=str)
        if fault == "stuck":
            return replaced(column, hit, max(values, key=column.value_counts().get))
        if fault == "new-category":
            codes = column.name in ("coded", "digits")
            new = type(values[0])(max(map(int, values)) + 1) if codes else "unseen"
            return replaced(column, hit, new)
        (j,) = draws.aim.columns
        steps = 1 + (draws.uniform(f"other {j}") * (len(values) - 1)).astype(int)
        others = [
            np.nan if pd.isna(value) else values[(values.index(value) + step) % len(values)]
            for value, step in zip(column.tolist(), steps, strict=True)
        ]
        return replaced(column, hit & column.notna(), pd.Series(others, column.index, object))
    x = floats(column)
    finite = x[np.isfinite(x)]
    if fault == "stuck":
        x = x.mask(hit, finite.median() if (finite % 1).any() else finite.median() // 1)
    elif fault == "outliers":
        beyond = 3 * (finite.max() - finite.min())
        low = (draws.uniform("end 0") < 0.5) & (finite.min() < 0)
        ends = np.where(low, finite.min() - beyond, finite.max() + beyond)
        x = x.mask(hit & x.notna(), ends)
    elif fault == "scale":
        x = x * level
    else:
        steps = level * finite.std() * (draws.normal("noise 0") if fault == "noise" else 1)
        whole, least = not (finite % 1).any(), finite.min()
        moved = x + (np.floor(steps + draws.uniform("rounding 0")) if whole else steps)
        lowest = None if least < 0 else min(least, 1) if whole else least / 2
        x = moved.clip(lower=lowest).where(np.isfinite(x), x)
    return like(column, x)


def swapped(X, names, hit):
    first, second = (X[name] for name in names)
    pairs = (first, second), (second, first)
    if TYPES[names[0]][2] in ("text", "flag", "date"):
        return {a.name: replaced(a, hit, in_type_of(a, b)) for a, b in pairs}
    return {a.name: like(a, floats(a).mask(hit, floats(b))) for a, b in pairs}


def in_type_of(column, other):
    usual = column.dropna().tolist()[0]
    if column.name == "true text" or other.name == "true text":
        read = {"true": True, "false": False, True: "true", False: "false"}.get
        return other.astype(object).map(read, "ignore")
    if TYPES[column.name][2] == "date":
        return pd.to_datetime(other).dt.tz_localize(None).dt.tz_localize(getattr(usual, "tz", None))
    return pd.Series(
        [v if pd.isna(v) else type(usual)(v) for v in other.tolist()], other.index, object
    )


def given_as(source, table, folder):
    if source == "parquet":
        table.to_parquet(path := folder / "t.parquet")
    elif source.startswith("csv"):
        table.to_csv(path := folder / "t.csv", index=False)
    else:
        return pl.from_pandas(table) if source == "polars" else table
    return path


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("source", SOURCES)
def test_clean_and_faulted_predictions_are_the_models_own(source, seed, tmp_path):
    rng = np.random.default_rng([seed, len(source)])
    able = {"csv": IN_CSV, "csv, lightgbm": FOR_LIGHTGBM}.get(source, list(TYPES))
    able = [name for name in able if name != "coded" or source not in ("parquet", "polars")]
    # Every type has its turn, beside one that is drawn at random, and so has every wrapper.
    names = list(dict.fromkeys([*rng.permutation(able[seed % 6 :: 6]), rng.choice(able)]))
    turn = seed + SOURCES.index(source)
    X, y = draw(rng, list(map(str, names)))
    native = pl.from_pandas if source == "polars" else lambda frame: frame.copy()
    model = wrapped(turn, pipeline(X.columns, source), native(X[:ROWS]), y[:ROWS])
    X, y = X[ROWS:], y[ROWS:]
    # Older versions of scikit-learn do not record the names in a frame of polars.
    order = X.columns if source == "polars" else X.columns[::-1]
    scan = Scan(given_as(source, X.assign(y=y)[["y", *order]], tmp_path), model, FAULTS)

    def agrees(trial, frame, name=""):
        found = evaluate(trial, 1).predictions.probabilities
        assert_allclose(found, model.predict_proba(native(frame)), atol=1e-6, err_msg=name)

    agrees(scan.trial({}), X)
    assert {incident.column for incident in scan.incidents.values()} == set(X)
    for name, incident in scan.incidents.items():
        fault, column, level = scan.defined(name).fault, incident.column, incident.level
        _, aim, *_, stream = fault.apply.args
        draws = Draws(aim, scan.whole, "test", STREAMS, stream)
        if incident.kind.name == "swap-columns":
            after = swapped(X, [scan.source.names[j] for j in aim.columns], draws.hit(level))
        else:
            after = {column: damaged(X[column], incident.kind.name, level, draws)}
        agrees(scan.trial({fault.name: level}), X.assign(**after), name)

    # These faults hit every column that they apply to.
    source, order = scan.source, list(scan.source.names)
    numeric = [name for j, name in enumerate(order) if j not in source.categories]
    blanked = STREAMS("missing in test").random((ROWS, len(order))) < 0.3
    noise = STREAMS("test noise").standard_normal((ROWS, len(numeric)))
    signs = STREAMS("offset signs").choice([-1, 1], len(numeric))

    def moved(name, by):
        x = floats(X[name])
        return like(X[name], x + 0.3 * by * x[np.isfinite(x)].std())

    for name, columns in {
        "missing": {
            name: X[name].astype(object if X[name].dtype == bool else X[name].dtype).mask(hit)
            for name, hit in zip(order, blanked.T, strict=True)
        },
        "test_noise": {name: moved(name, by) for name, by in zip(numeric, noise.T, strict=True)},
        "test_offset": {name: moved(name, by) for name, by in zip(numeric, signs, strict=True)},
    }.items():
        agrees(scan.trial(defaults(source.settings) | {name: 0.3}), X.assign(**columns))


#: What a type may be widened to.
WIDER = {
    "int8": ("int64", "float64"), "uint8": ("int64", "float64"), "nullable": ("Int64", "Float64"),
    "arrow int": ("int64[pyarrow]", "double[pyarrow]"), "arrow decimal": ("decimal128",),
    "duration": ("timedelta64",), "bool": ("object",),
}  # fmt: skip


def seen_by_a_model(table):
    """Yield each fault with the rows that a function gets under it."""
    scan = Scan(table, faults=FAULTS)
    yield None, scan.rows()
    for name, incident in scan.incidents.items():
        yield incident, scan.rows(name)


def hit_by(incident):
    return incident.family.removeprefix(f"{incident.kind.name} ").split(" and ")


def test_a_fault_keeps_or_widens_its_columns_type_and_leaves_the_rest_alone():
    X, y = draw(np.random.default_rng(0), list(TYPES))
    X = X.assign(large=2**60 + np.arange(len(X)) % 7, lists=[[i % 3] for i in range(len(X))])
    (_, clean), *faulted = seen_by_a_model(X.assign(y=np.sort(y)))
    assert_frame_equal(clean, X, check_exact=True)
    for incident, rows in faulted:
        hit = hit_by(incident)
        assert_frame_equal(rows.drop(columns=hit), X.drop(columns=hit), check_exact=True)
        for name in hit:
            allowed = (str(X[name].dtype), *WIDER.get(name, ()), *["Int64"] * (name == "large"))
            inexact = name == "large" and incident.kind.name in ("scale", "swap-columns")
            assert inexact or str(rows[name].dtype).startswith(allowed), incident.name
            if incident.kind.unit == "share":
                same = rows[name].astype(object).map(str) == X[name].astype(object).map(str)
                same |= rows[name].isna() & X[name].isna()
                if rows[name].dtype.kind in "iuf":
                    same |= floats(rows[name]) == floats(X[name])
                assert same.mean() >= 0.6, incident.name


def test_a_frame_of_polars_keeps_its_types_and_its_two_kinds_of_gap():
    X, y = draw(np.random.default_rng(0), [name for name in TYPES if name != "coded"])
    X = pl.from_pandas(X).with_columns(
        level=pl.Series(["low", "high", None] * (len(X) // 3), dtype=pl.Enum(["low", "high"])),
        ratio=pl.Series([np.nan, None, 1.5, 2.0] * (len(X) // 4)),
    )
    (_, clean), *faulted = seen_by_a_model(X.with_columns(y=np.sort(y)))
    assert (clean.schema, clean.equals(X)) == (X.schema, True)
    for incident, rows in faulted:
        hit = hit_by(incident)
        assert rows.drop(hit).equals(X.drop(hit))
        for name in hit:
            kinds = {rows.schema[name].base_type(), X.schema[name].base_type()}
            assert len(kinds) == 1 or all(kind.is_numeric() for kind in kinds), incident.name
