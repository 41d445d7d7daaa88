import pytest
from matplotlib.colors import to_hex

import spdoe
from spdoe.plots.style import BETTER, WORSE
from spdoe.report.blocks import Paragraph, Picture, Table
from spdoe.report.checks import Caveat, notes
from spdoe.report.page_one import LINES, further_notes, lines_of, page_one
from tests.helpers import blobs, limits, table_study


def front_of(result):
    return result._report().front


def test_one_model_gets_a_conclusion_in_words_then_a_chart_and_then_its_table():
    factors = {"N": {"sets": "label_noise", "levels": [0, 0.45]}, "test_noise": [0, 0.01]}
    result = spdoe.screen(
        table_study(blobs(300), classifiers=["knn"], factors=factors, replicates=8), jobs=1
    )
    conclusion, _, chart, table, *_ = front_of(result)
    effect = result.effects.query("term == 'N' and response == 'CR'").effect.item()
    assert "knn is hurt most by wrong training labels: with 45% instead of 0" in conclusion.text
    assert f"−{-effect:.3f}" in conclusion.text
    assert (type(chart), type(table)) == (Picture, Table)


@pytest.mark.parametrize("levels", [[300, 24], [24, 300]])
def test_the_words_name_the_harm_whichever_level_comes_first(small, levels):
    study = small | {"factors": {"train_size": levels}, "classifiers": ["lda"], "replicates": 6}
    text = front_of(spdoe.screen(study, jobs=1))[0].text
    assert "hurt most by few training rows (train_size): with 24 rows instead of 300" in text


@pytest.mark.parametrize("measure", ["CR", "raw_Brier"])
def test_a_harm_is_orange_in_every_chart_whether_the_measure_rises_or_falls(measure):
    keys = {"classifiers": ["knn"], "factors": {"label_noise": [0, 0.45]}, "measures": [measure]}
    figures = spdoe.screen(table_study(blobs(300), replicates=8, **keys), jobs=1).figures
    for name in ("the-effect-of-each-factor", "pareto-charts"):
        fills = {to_hex(bar.get_facecolor()) for bar in figures[name].axes[0].patches}
        assert (WORSE in fills, BETTER in fills) == (True, False)


def test_panels_that_are_compared_share_one_scale(small):
    figures = spdoe.screen(small, jobs=1).figures
    for name, ends in (("pareto-charts", "get_xlim"), ("main-effects", "get_ylim")):
        axes = figures[name].axes
        assert len({getattr(ax, ends)() for ax in axes}) == 1 < len(axes)


def test_no_caveat_is_lost_when_page_one_is_full():
    caveats = [Caveat("x", f"Doubt {n}.", "It is long. " * 40) for n in range(15)]
    caveats.append(Caveat("x", "Harmless.", "It is.", minor=True))
    page = page_one(["So it is."], "A study.", [], caveats)
    assert lines_of(page) <= LINES
    text = " ".join(block.lead + block.text for block in page if isinstance(block, Paragraph))
    assert [caveat.lead in text for caveat in caveats] == [True] * 15 + [False]
    later = further_notes(caveats, page)
    assert all((c.as_block() in page) != (c.as_block() in later) for c in caveats)
    assert notes(caveats[-2:]) == [f"Note: Doubt 14. {caveats[0].text.strip()}"]


def test_balancing_an_unbalanced_table_is_called_what_it_is():
    table = blobs(1200, "ab", gap=1.2)
    table = table[(table.y == "a") | (table.index % 12 < 2)]
    keys = {"factors": {"imbalance": ["natural", 1]}, "measures": ["balanced_accuracy"]}
    result = spdoe.screen(table_study(table, classifiers=["lda"], replicates=8, **keys), jobs=1)
    assert result.effects.query("term == 'imbalance'").effect.iloc[0] > 0
    assert "hurt most by unbalanced training classes (imbalance): with natural" in repr(result)


def test_a_winner_is_named_with_its_level_if_the_fault_comes_first():
    classifiers = {"lda": "lda", "guess": "sklearn.dummy.DummyClassifier"}
    keys = {"classifiers": classifiers, "factors": {"label_noise": [0.3, 0]}, "replicates": 5}
    result = spdoe.screen(table_study(blobs(), **keys), jobs=1)
    assert "lda is clearly the best classifier under label_noise = 0." in repr(result)


def test_a_ratio_warns_of_a_factor_that_makes_the_problem_harder():
    study = {"data": {"simulate": "gaussian", "test_size": 300}, "reference": "bayes"}
    study |= {"classifiers": ["lda"], "replicates": 4}
    harder, fewer = (
        limits(spdoe.screen(study | {"factors": factors}, jobs=1))
        for factors in ({"separation": [4, 1]}, {"train_size": [300, 40]})
    )
    assert "even the accuracy of the Bayes rule changes by −0." in harder["harder-problem"]
    assert "harder-problem" not in fewer


def test_a_sample_is_named_on_page_one_and_warns_of_a_class_that_it_thins_out():
    study = {"data": {"dataset": "digits"}, "classifiers": ["nb"], "sample": 120, "folds": 3}
    with pytest.warns(spdoe.SpdoeWarning, match="The sample has only"):
        result = spdoe.compare(study, repeats=1, jobs=1)
    assert "a random sample of digits (120 rows" in front_of(result)[1].text
    assert "a random sample of digits" in result.methods
