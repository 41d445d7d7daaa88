"""The faults that a study aims at columns, as a model with the raw table sees them."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import spdoe
from spdoe.commands.screen.spec import ScreenSpec
from spdoe.evaluation.settings import defaults
from spdoe.execution.runner import Workers
from spdoe.inputs.document import Document
from spdoe.inputs.schema import validate
from spdoe.robustness.faults import define_fault
from spdoe.simulate.streams import Streams
from spdoe.studies.data_block import open_source
from spdoe.studies.model_tables import usual_table
from spdoe.studies.setup import Setup
from tests.helpers import customer_pipeline, customers, table_study, text_of

TABLE = customers(800)


def under(level, side="test", **keys):
    """Return the rows of one side with their labels, before and after a fault."""
    return aimed(**keys)(level, side)


def aimed(**keys):
    def rows(level, side="test"):
        values = defaults(source.settings) | {fault.setting.name: level}
        splits = (
            source.split(values, f, Streams(0, 1), table) for f in ((), source.faults(values))
        )
        return [s.frame(side).assign(y=source.labels[s.y(side)]) for s in splits]

    document = Document(table_study(TABLE, factors={"f": keys | {"levels": [0, 1]}}))
    spec = validate(document, ScreenSpec)
    setup = Setup(spec, document, Workers(1))
    source, _ = open_source(setup, {}, every_column=False)
    fault = define_fault(setup, "f", source)
    table = usual_table(source.data).table
    return rows


def changed(before, after):
    return before.astype(object).ne(after.astype(object))


@pytest.mark.parametrize(
    ("fault", "column"),
    [
        ("blank", "usage"), ("blank", "plan"), ("stuck", "usage"), ("shuffle", "usage"),
        ("outliers", "calls"), ("new-category", "region"), ("swap-categories", "plan"),
    ],
)  # fmt: skip
def test_a_share_hits_its_rows_of_one_column_and_a_milder_one_hits_some_of_them(fault, column):
    @given(shares=st.tuples(st.floats(0.01, 1), st.floats(0.01, 1)).map(sorted))
    @settings(max_examples=10)
    def check(shares):
        (before, mild), (_, strong) = map(rows, shares)
        hit = changed(before, mild)
        assert hit[column].sum() == hit.sum().sum() == round(shares[0] * len(before))
        assert_frame_equal(mild[hit[column]], strong[hit[column]], check_dtype=False)

    rows = aimed(fault=fault, columns=[column])
    check()


def test_the_sized_faults_go_by_the_training_rows():
    train = under(0, "train", fault="blank")[0].usage
    before, after = under(60, fault="scale", columns=["usage", "calls"])
    assert_allclose(after[["usage", "calls"]], 60 * before[["usage", "calls"]])
    assert after.calls.dtype == before.calls.dtype
    assert_allclose(
        under(-2, fault="shift", columns="us*")[1].usage - before.usage, -2 * train.std()
    )
    weak, strong = (
        under(x, fault="noise", columns="usage")[1].usage - before.usage for x in (1, 3)
    )
    assert_allclose(strong, 3 * weak)
    assert weak.std() == pytest.approx(train.std(), rel=0.15)
    assert set(under(1, fault="stuck", columns="usage")[1].usage) == {train.median()}
    far = under(1, fault="outliers", columns="usage")[1].usage
    assert not far.between(train.min() - 2 * np.ptp(train), train.max() + 2 * np.ptp(train)).any()


def test_categories_become_unseen_or_another_or_the_one_given():
    before, after = under(1, fault="new-category")
    assert set(after.plan) == set(after.region) == {"unseen"}
    assert isinstance(after.plan.dtype, pd.CategoricalDtype)
    assert set(under(1, fault="swap-categories", columns="region")[1].region) == set(before.region)
    assert set(under(1, fault="stuck", columns="region", value="North")[1].region) == {"north"}


def test_columns_go_missing_together_and_only_where_asked():
    where = {"region": "north", "calls": [2, 4]}
    before, after = under(0.5, fault="blank", columns=["usage", "plan"], where=where)
    eligible = (before.region == "north") & before.calls.between(2, 4)
    assert after.usage.isna().equals(after.plan.isna())
    assert (
        after.usage[eligible].isna().sum() == after.usage.isna().sum() == round(eligible.sum() / 2)
    )


def test_depends_on_hits_rows_with_higher_values():
    before, after = under(0.3, fault="blank", columns="usage", depends_on="usage")
    hit = after.usage.isna()
    assert hit.sum() == round(0.3 * len(hit))
    assert before.usage[hit].mean() > before.usage[~hit].mean() + 0.8


@pytest.mark.parametrize(
    ("stage", "sides"), [("train", [1, 0]), ("test", [0, 1]), ("both", [1, 1])]
)
def test_the_stage_chooses_the_rows(stage, sides):
    each = (
        under(1, side, fault="blank", columns="usage", stage=stage)[1] for side in ("train", "test")
    )
    assert [rows.usage.isna().mean() for rows in each] == sides


def test_the_faults_of_classes():
    before, after = under(0.25, "train", fault="mislabel", **{"from": "churn", "to": "stay"})
    flipped = before.y != after.y
    assert set(before.y[flipped]) == {"churn"}
    assert flipped.sum() == round(0.25 * (before.y == "churn").sum())
    assert (
        under(1, "train", fault="new-class")[1].y.tolist() == ["stay"] * (before.y == "stay").sum()
    )
    for share in (0.05, 0.5):
        after = under(share, fault="prior")[1]
        assert (after.y == "churn").mean() == pytest.approx(share, abs=0.01)
        assert after.index.is_unique


def test_a_users_function_may_change_cells_labels_and_rows():
    def late(X, y, level, rng):
        X["day"] += pd.Timedelta(days=level)
        return X.assign(region=X.region.str.upper()).sort_values("usage")

    before, after = under(3, fault=late)
    expected = before.assign(
        day=before.day + pd.Timedelta(days=3), region=before.region.str.upper()
    )
    assert_frame_equal(after, expected)
    after = under(3, fault=lambda X, y, level, rng: (X[X.calls > level], y[X.calls > level]))[1]
    assert_frame_equal(after, before[before.calls > 3])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            "fault: scale, columns: [plan]",
            "f.columns: scale applies to numeric columns, and 'plan'",
        ),
        ("fault: new-category, columns: [usage]", "'usage' holds numbers"),
        ("fault: blank, columns: [usge]", "usage"),
        ("fault: blank, columns: [y]", "'y' is not a predictor"),
        ("fault: blank, columns: ['z*']", "matches none"),
        ("fault: blanc", "blank"),
        ("fault: shift, depends_on: calls", "does not apply to shift"),
        ("fault: blank, where: {region: up}", "north"),
        ("fault: blank, where: {calls: [90, 99]}", "no row"),
        ("fault: blank, depends_on: region", "holds text"),
        ("fault: stuck, columns: [usage], value: high", "holds numbers"),
        ("fault: mislabel, from: stay, to: stay", "the same class"),
        ("columns: [usage]", "needs a fault"),
    ],
)
def test_a_fault_that_cannot_apply_is_refused_with_its_line(save, tmp_path, keys, message):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    text = "data: {file: t.csv, target: y}\nclassifiers: [lda]\nfactors:\n"
    with pytest.raises(spdoe.InputError, match=rf"study.yaml:4: .*{re.escape(message)}"):
        spdoe.screen(save(f"{text}  f: {{{keys}, levels: [0, 1]}}\n"), jobs=1)


def test_an_error_of_the_model_is_a_finding_and_one_of_the_fault_is_not(tmp_path):
    def broken(X, y, level, rng):
        return X if level == 0 else X["nothing"]

    model = customer_pipeline()
    model[0].transformers[1] = ("numbers", "passthrough", ["calls", "usage"])
    factors = {
        "gaps": {"fault": "blank", "columns": ["usage"], "levels": [0, 0.5]},
        "own": {"fault": broken, "levels": [0, 1]},
        "drift": {"fault": "shift", "columns": ["usage"], "levels": [0, 3]},
    }
    study = table_study(TABLE, factors=factors, classifiers={"mine": model})
    result = spdoe.screen(study, jobs=1, out=tmp_path, pdf=False)
    assert result.summary["findings"][0]["fails_on"] == ["missing values in usage"]
    assert "mine fails with an error on missing values in usage" in str(result)
    assert "fails with an error on missing values in usage" in text_of(tmp_path)
    assert set(result.effects.query("verdict == 'fails'").term) == {"gaps"}
