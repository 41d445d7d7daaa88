"""Cache keys and results that must not change, since users' output folders rest on them.

After a deliberate change to a method, raise its version and run this file to write pinned.json.
"""

import json
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from numpy.testing import assert_allclose

import spdoe
from tests.helpers import blobs, cycles

PINNED = Path(__file__).with_name("pinned.json")
FACTORY = """
from sklearn.ensemble import ExtraTreesClassifier

def build(depth=3):
    return ExtraTreesClassifier(5, max_depth=depth)
"""
FUNCTION = """
def predict(rows):
    return 1 / (1 + 2 ** (0.75 - rows.x1.fillna(0).clip(-50, 50)))
"""
AIMED = dict.fromkeys(
    ["shuffle", "swap-categories", "new-category", "outliers", "noise", "shift", "stuck", "blank"],
    (0, 0.5),
) | {"scale": (1, 3)}
REMEDIES = ["clip", "align", "augment", "class-weights"]
FAULTS = {
    "train_size": [100, 60], "imbalance": ["natural", 2], "label_noise": [0, 0.2],
    "missing": [0, 0.1], "noise_features": [0, 2], "test_offset": [0, 0.5], "test_noise": [0, 0.5],
    "dependence": ["none", "sum-of-others"], "deflected_rows": [0, 0.5],
}  # fmt: skip
THESIS = ["CR", "Ac", "AS", "Brier", "log_loss"]


def mixed(rows=160, seed=0):
    table = blobs(rows, gap=1.5, seed=seed).round(6)
    return table.assign(site=list("uvwu") * (rows // 4), x2=table.x2.mask(table.index % 9 == 0))


def studies(folder):
    (folder / "models.py").write_text(FACTORY)
    (folder / "serve.py").write_text(FUNCTION)
    own = {"factory": f"{folder / 'models.py'}:build"}
    table, simulated = {"file": mixed(), "target": "y"}, {"simulate": "garczarek", "test_size": 90}
    grouped = table | {"file": mixed().assign(g=np.arange(160) // 4), "group": "g"}
    screen = {"seed": 3, "replicates": 2, "design": "plackett-burman", "classifiers": ["lda"]}
    thesis = {"kurtosis": [3, 5], "skewness": [0, 0.5], "correlation": [0, 0.3]}
    thesis |= {name: FAULTS[name] for name in ("train_size", "dependence", "deflected_rows")}
    noise = {"factors": {"label_noise": [0, 0.2]}, "design": "full"}
    tune = {"seed": 2, "evaluations": 7, "folds": 3}
    compare = {"seed": 4, "classifiers": ["lda", "knn"], "folds": 3}
    aimed = {
        kind: {"fault": kind, "columns": ["site" if "categor" in kind else "x1"], "levels": levels}
        for kind, levels in AIMED.items()
    }
    aimed["where"] = {"fault": "blank", "columns": "x3", "where": {"site": "u"}, "levels": [0, 0.5]}
    counted = mixed().assign(x1=lambda t: (2 * t.x1).round().abs(), x3=lambda t: t.x3.abs())
    bounded = {
        kind: {"fault": kind, "columns": ["x1", "x3"], "levels": [0, 0.5]}
        for kind in ("noise", "shift", "outliers")
    }
    incidents = bounded | {
        "code": {"fault": "sentinel", "columns": "x3", "share": 0.2, "levels": ["none", -9]},
        "fill": {"fault": "fill", "columns": "x2", "levels": ["none", 0]},
        "case": {"fault": "respell", "levels": ["none", "case"]},
        "swap": {"fault": "swap-columns", "columns": ["x1", "x2"], "levels": [0, 0.5]},
    }
    two = {"file": mixed(300).query("y != 'c'"), "target": "y", "positive": "b"}
    decided = {"measures": ["roc_auc", "cost"], "threshold": 0.3, "costs": {"false_negative": 4}}
    test_noise = {"factors": {"test_noise": [0, 1]}, "design": "full"}
    unscored = screen | {"measures": THESIS[:3]}
    return {
        "screen aimed": screen | {"data": table, "factors": aimed},
        "screen incidents": screen | {"data": table | {"file": counted}, "factors": incidents},
        "screen remedies": screen
        | test_noise
        | {"data": two, "classifiers": ["logistic"], "remedies": REMEDIES},
        "screen decisions": screen
        | test_noise
        | decided
        | {"data": two | {"segments": "site"}, "breaking_points": True, "matters_if": 0.02},
        "stress trained": {"seed": 5, "data": table, "classifiers": {"own": own}},
        "stress remedies": decided
        | {"data": two, "classifiers": ["logistic"], "remedies": ["clip", "augment"], "worst": 2},
        "stress fitted": {"data": two, "classifiers": {"own": f"{folder / 'serve.py'}:predict"}},
        "screen simulated": screen | {"data": simulated, "factors": thesis},
        "screen simulated faults": unscored
        | {"data": simulated, "factors": FAULTS, "reference": "none"},
        "screen undeflected": screen
        | noise
        | {"data": simulated, "reference": "bayes-undeflected", "fixed": {"deflected_rows": 0.5}},
        "screen table": unscored
        | {"data": table, "factors": FAULTS, "classifiers": {"tree": "tree", "own": own}},
        "screen groups": unscored | noise | {"data": grouped},
        "screen test file": unscored | noise | {"data": table | {"test_file": mixed(80, 1)}},
        "tune svm": tune | {"data": table},
        "tune own": tune | {"data": grouped, "classifier": own, "parameters": {"depth": [1, 9]}},
        "tune simulated": tune
        | {"data": simulated, "fixed": {"train_size": 90, "missing": 0.1, "noise_features": 1}},
        "compare table": compare
        | {"data": table, "estimates": "bootstrap", "bootstraps": 3, "curves": "all", "repeats": 2},
        "compare groups": compare
        | {"data": grouped, "classifiers": ["lda"], "estimates": "loo", "resampling": "holdout"},
        "compare simulated": compare | {"data": simulated, "fixed": {"train_size": 90}},
        "compare chi-squared": compare | {"data": {"simulate": "chi-squared"}},
        "dynamic": cycles(cycles=4) | {"classifiers": ["lda", "svm"]},
    }


def outcome(name, folder):
    command = name.split()[0]
    with warnings.catch_warnings(action="ignore"):
        result = getattr(spdoe, command)(studies(folder)[name], out=folder, jobs=1, report=False)
    with closing(sqlite3.connect(folder / "store.sqlite")) as store:
        # A comparison's assessments are made from its stored fits, and so may be made anew.
        fits = "SELECT DISTINCT recipe FROM fits WHERE measures NOT LIKE '%beta-crossfit%'"
        keys = sorted(key for (key,) in store.execute(fits))
    columns = {
        "screen": {"results": [*THESIS[:3], "scaled_Brier", "scaled_log_loss"]},
        "stress": {"scan": ["change", "ci_low"]},
        "tune": {"evaluations": ["error"]},
        "compare": {"measures": THESIS, "estimates": ["error"], "curves": ["error", "apparent"]},
        "dynamic": {"errors": ["error"]},
    }[command]
    tables = (getattr(result, table)[names].to_numpy(float) for table, names in columns.items())
    return {"keys": keys, "numbers": np.concatenate([t.ravel() for t in tables]).round(7).tolist()}


@pytest.mark.slow
@pytest.mark.parametrize("name", json.loads(PINNED.read_text()) if PINNED.exists() else ())
def test_keys_and_results_are_as_pinned(name, tmp_path):
    pinned, now = json.loads(PINNED.read_text())[name], outcome(name, tmp_path)
    assert now["keys"] == pinned["keys"]
    assert_allclose(now["numbers"], pinned["numbers"], rtol=1e-4, atol=1e-5)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        lines = []
        for number, name in enumerate(studies(Path(scratch))):
            (folder := Path(scratch, str(number))).mkdir()
            lines.append(f"{json.dumps(name)}: {json.dumps(outcome(name, folder))}")
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
