"""By default, no file of an output folder holds a value that could point at one row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import spdoe
from tests.helpers import table_study

SALARY = 987654.0
#: A rare category and its twin, the highest salary, and the values of columns that are not read.
SECRETS = ["rare-disease", "Rare-Disease", "987654", "987,654", "9.87654", "@example", "secret"]


def people(rows=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=rows), "salary": rng.normal(5e4, 1e4, rows).round()})
    table["diagnosis"] = rng.choice(["flu", "cold"], rows)
    table.loc[[7, 8], "diagnosis"], table.loc[7, "salary"] = SECRETS[:2], SALARY
    table["email"] = [f"person{n}@example.org" for n in range(rows)]
    table["y"] = np.where(2 * table.x + rng.logistic(size=rows) > 0, "yes", "no")
    return (
        table.mask((table.index == 9)[:, None] & (table.columns == "y"))
        .set_index("email", drop=False)
        .rename_axis(None)
    )


def model():
    encoded = OneHotEncoder(handle_unknown="ignore"), ["diagnosis"]
    columns = make_column_transformer(encoded, (StandardScaler(), ["x", "salary"]))
    return make_pipeline(columns, LogisticRegression())


def stress(table, faults="shuffle", **options):
    table = table.assign(club=["secret a", "secret b"] * 150)
    fitted = model().fit(table, table.y.fillna("no"))
    return spdoe.stress(fitted, table, "y", faults=faults, breaking_points=False, **options)


COMMANDS = {
    "stress": stress,
    "stress with checks": lambda table, **options: stress(table, "all", matters_if=1e-3, **options),
    "screen": lambda table, **options: spdoe.screen(table_study(table), **options),
    "compare": lambda table, **options: spdoe.compare(table, "y", classifiers="lda", **options),
    "tune": lambda table, **options: spdoe.tune(
        {"data": {"file": table, "target": "y"}, "evaluations": 5}, **options
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_holds_a_rare_extreme_or_unread_value(command, tmp_path):
    with pytest.warns(spdoe.SpdoeWarning) as caught:
        result = COMMANDS[command](people(), out=tmp_path, pdf=False, jobs=1)
    said = " ".join([repr(result), *(str(warning.message) for warning in caught)]).encode()
    written = b"".join(path.read_bytes() for path in tmp_path.iterdir()).replace(b"<wbr>", b"")
    secrets = [*map(str.encode, SECRETS), np.float64(SALARY).tobytes()]
    assert [secret for secret in secrets if secret in said + written] == []
    assert b"flu" in written
