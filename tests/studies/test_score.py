import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.metrics import brier_score_loss, log_loss
from statsmodels.stats.contingency_tables import mcnemar

import spdoe
from spdoe.inputs.keys import MembershipBlock
from spdoe.inputs.memberships import read_memberships
from tests.helpers import limits, needs_scikit_learn, predictions, text_of


def score(files, **options):
    return spdoe.score(files, "y", jobs=1, **options)


def read(table, **options):
    return read_memberships(table, MembershipBlock(target="y", **options))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["b3-lda", "glass-lda", "iris-lda", "iris-sepal-qda", "vehicle-lda"]
)
def test_klars_values_come_out_with_the_columns_reversed(name, shared, cli, tmp_path):
    folder = shared / "reference" / "scaling"
    pd.read_csv(folder / f"{name}.csv", dtype=str).iloc[:, ::-1].to_csv("m.csv", index=False)
    assert cli("score", "m.csv", "--target", "class", "--no-report").exit_code == 0
    theirs, out = json.loads((folder / f"{name}.json").read_text()), tmp_path / "reports" / "m"
    ours = pd.read_csv(out / "measures.csv").set_index("scaling")
    assert_allclose(
        ours.loc["beta", ["CR", "Ac", "AS"]].tolist(),
        [theirs[k] for k in ("cr", "ac", "as")],
        atol=1e-6,
    )
    assert_allclose(
        ours.loc["none", ["Ac", "AS"]].tolist(), [theirs["raw_ac"], theirs["raw_as"]], atol=1e-8
    )
    scaled = pd.read_csv(folder / f"{name}.scaled.csv")
    assert_allclose(pd.read_csv(out / "scaled.csv")[scaled.columns], scaled, atol=1e-6)


@needs_scikit_learn("1.7")
def test_raw_measures_and_their_intervals_are_the_textbook_ones():
    table = predictions(150)
    m, raw = table[list("abc")], score(table).measures.set_index("scaling").loc["none"]
    assert raw.Brier == pytest.approx(brier_score_loss(table.y, m))
    assert raw.log_loss == pytest.approx(log_loss(table.y, m))
    each = np.square(m - pd.get_dummies(table.y)).sum(axis=1)
    assert raw.Brier_high - raw.Brier == pytest.approx(1.976 * each.sem(), rel=1e-3)


def test_cross_fitting_gains_on_overconfidence_and_noise_is_called_guessing():
    brier = score(predictions(1500)).measures.set_index("scaling").Brier
    assert brier["dirichlet-crossfit"] < brier["none"] - 0.01
    assert "guessing" in limits(score(predictions(40, "ab", 0)))


@settings(max_examples=25)
@given(
    st.permutations(["Iris-a", "b c", "1.5", "y"]),
    st.sampled_from(["{}", "p_{}", ".pred_{}", "P({})", "{} prob", "X{}"]),
    st.sampled_from([str, str.upper, lambda name: name.replace("-", ".").replace(" ", ".")]),
)
def test_columns_go_by_name_however_they_are_spelled(order, form, spell):
    table = predictions(30, ["Iris-a", "b c", "1.5"])
    renamed = table[order].rename(columns=lambda c: c if c == "y" else form.format(spell(c)))
    found, clean = read(renamed.assign(id=range(30), guess=table.y)), read(table)
    assert found.classes == clean.classes
    assert_allclose(found.values, clean.values, rtol=0)


def test_a_german_file_with_a_title_gives_the_same(tmp_path):
    table = predictions().round(6)
    table.to_csv(tmp_path / "a.csv", index=False)
    shouting = table.assign(y=table.y.mask(table.index % 7 == 0, table.y.str.upper()))
    text = shouting.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "b.csv").write_text(f"Größen;;;\n\n{text}\n", encoding="cp1252")
    a, b = (score(tmp_path / name).measures.iloc[:, 1:] for name in ("a.csv", "b.csv"))
    assert_frame_equal(a, b)


def test_signed_and_decimal_labels_find_their_columns():
    table = predictions(30, ["-1", "1"]).rename(columns={"-1": "p_-1", "1": "p_1"})
    found = read(table.assign(y=table.y + ".0"))
    assert_allclose(found.values[:, found.classes.index("-1.0")], table["p_-1"])


def test_scores_pass_through_softmax_and_one_column_serves_two_classes():
    table = predictions(30, ["no", "yes"])
    logs = table.assign(no=np.log(table.no) + 7, yes=np.log(table.yes) + 7)
    lone = table[["y"]].assign(prob_yes=table.yes), table[["y"]].assign(yes=logs.yes - logs.no)
    for found in (read(logs, kind="score"), read(lone[0]), read(lone[1], kind="score")):
        assert_allclose(found.values, table[["no", "yes"]], atol=1e-12)


def test_a_class_without_rows_keeps_its_column():
    found = read(predictions(60).query("y != 'c'"))
    assert found.classes == ("a", "b", "c")
    assert "no row for the class 'c'" in found.warnings[0]


def test_rounded_rows_are_renormalised_with_a_note():
    table = predictions(200, gap=0).round(2)
    found = read(table)
    assert_allclose(found.values.sum(axis=1), 1)
    assert "missed a sum of 1 by up to 0.01" in found.notes[-1]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.assign(a=t.a * 0.9), "row 0: .* not 1"),
        (lambda t: t.assign(a=t.a + 0.2, b=t.b - 0.2), "not all between 0 and 1.*--kind score"),
        (lambda t: t.assign(a=100 * t.a, b=100 * t.b, c=100 * t.c), "per cent"),
        (lambda t: t.assign(a=t.a.mask(t.index == 4)), "row 4, column 'a': the value is missing"),
        (lambda t: t.assign(a=t.a.astype(object).mask(t.index == 4, "x")), "'x' is not a number"),
        (lambda t: t.drop(columns="c"), "no column is named after the class 'c'"),
        (lambda t: t.set_axis(["p1", "p2", "p3", "y"], axis=1), "never matched by position"),
        (
            lambda t: pd.concat([t.y, *(t[list("abc")].add_prefix(p) for p in "uv")], axis=1),
            "several sets .* u…, v…",
        ),
        (
            lambda t: predictions(30, "01").set_axis(["p1", "p2", "y"], axis=1),
            "no column is named after the class '0'",
        ),
    ],
)
def test_what_is_no_probability_is_refused(change, words):
    with pytest.raises(spdoe.InputError, match=words):
        score(change(predictions()))


def test_files_of_the_same_rows_get_mcnemars_test_and_others_none():
    good, poor = predictions(120, gap=2.5), predictions(120, gap=1, seed=1)
    result = score({"poor": poor, "good": good, "other": predictions(60, gap=0.2)})
    right = [t[list("abc")].idxmax(axis=1) == t.y for t in (good, poor)]
    (pair,) = result.pairs.query("measure == 'CR'").itertuples()
    assert (pair.first, pair.second, pair.test) == ("good", "poor", "McNemar")
    assert pair.p == pytest.approx(mcnemar(pd.crosstab(*right)).pvalue)
    assert "good is clearly better than poor" in repr(result)
    assert "2 pairs cannot be tested" in limits(result)["unpaired"]


@pytest.mark.slow
def test_copies_within_groups_do_not_make_a_difference_surer():
    tables = [predictions(30, gap=gap, seed=seed) for gap, seed in ((2, 0), (0.9, 4))]
    copies = [pd.concat([t.assign(g=range(30))] * 10, ignore_index=True) for t in tables]
    assert score(copies).pairs.p[0] < 0.001
    assert score(copies, group="g").pairs.p[0] > score(tables).pairs.p[0] / 3


@pytest.mark.slow
@pytest.mark.parametrize("classes", [["-1", "<b>$1$"], list("abcd"), list("abcdefg")], ids=len)
def test_the_folder_is_written_again_from_the_store(classes, cli, tmp_path):
    table = predictions(140, classes)
    table.assign(size=table[classes[0]].rank()).to_csv("m.csv", index=False)
    done = cli("score", "m.csv", "--target", "Y", "--influence", "size", "--no-pdf", "--out", "a")
    assert done.exit_code == 0
    (tmp_path / "m.csv").unlink()
    assert cli("report", "a", "--no-pdf", "--out", "b").stdout == done.stdout.replace("a/", "b/")
    for name in ("scaled.csv", "measures.csv", "report.html"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert re.search(rf"High values favour Share p size \S+ {classes[0]} ", text_of(tmp_path / "b"))
    assert "<b>" not in (tmp_path / "b" / "report.html").read_text("utf-8")
    assert list(pd.read_csv("b/scaled.csv").columns[: len(classes)]) == classes


def two_classes(classes, name):
    table = predictions(200, classes)
    return table[["y"]].assign(**{name: table[classes[1]]})


@pytest.mark.parametrize(("classes", "name"), [("NY", "prediction"), ("AB", "proba"), ("MR", "pr")])
def test_a_words_last_letter_names_no_class(classes, name):
    with pytest.raises(spdoe.InputError, match="no column is named"):
        read(two_classes(classes, name))


def test_indicators_and_predictors_are_not_taken_for_memberships():
    table = two_classes(["1", "2"], "score_2")
    table = table.join(pd.get_dummies(table.y, dtype=int)).assign(x1=table.index, x2=-table.index)
    assert_allclose(read(table).values[:, 1], table.score_2)
    with pytest.raises(spdoe.InputError, match=r"several sets .*: score_…, x…"):
        read(table, kind="score")
    assert "right columns" in read(table, prefix="").warnings[0]
    assert read(two_classes(["1", "-1"], "p_-1")).classes == ("-1", "1")


def test_swapped_columns_are_pointed_out():
    swapped = predictions(200, "ab").rename(columns={"a": "b", "b": "a"})
    assert "wrong classes" in limits(score(swapped))["worse"]


def test_ids_pair_the_rows_and_show_copies():
    a, b = (predictions(seed=seed).assign(id=range(90)) for seed in (0, 1))
    assert_frame_equal(score([a, b.sample(frac=1, random_state=0)]).pairs, score([a, b]).pairs)
    assert read(pd.concat([a, a])).groups.tolist() == [*range(90)] * 2
