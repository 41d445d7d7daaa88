"""What a screening's report shows: every run, the harm of remedies, and names for codes."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import spdoe
from spdoe.analysis.inference import Estimate
from spdoe.plots.chart import Row
from spdoe.plots.effects import Group, Harms
from spdoe.report.blocks import Cell, Paragraph, Table
from tests.helpers import table_study, text_of

CODED = {
    "replicates": 3,
    "data": {"simulate": "garczarek", "test_size": 150},
    "design": {"type": "fractional", "runs": 4},
    "factors": {
        "TO": {"sets": "train_size", "levels": [300, 30]},
        "DP": {"sets": "dependence", "levels": ["none", "sum-of-others"]},
        "SK": {"sets": "skewness", "levels": [0.1, 1.0]},
    },
    "classifiers": ["lda", "nb"],
}


def rare(rows=1500, seed=0):
    """A logistic model in which about a tenth of the rows are positive."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 2))
    y = rng.random(rows) < 1 / (1 + np.exp(2.7 - X @ [1, 0.6]))
    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(int))


def weighted_study(**changes):
    keys = {"factors": {"train_size": [1000, 400]}, "remedies": ["class-weights"], "replicates": 6}
    measures = ["roc_auc", "Brier", "calibration_intercept"]
    return table_study(rare(), measures=measures, **keys) | changes


def words_of(blocks):
    cells = (c for b in blocks if isinstance(b, Table) for row in [b.head, *b.rows] for c in row)
    texts = [f"{cell.text} {cell.note}" for cell in map(Cell.of, cells)]
    return " ".join([*texts, *(b.lead + b.text for b in blocks if isinstance(b, Paragraph))])


@pytest.fixture(scope="module")
def weighted():
    return spdoe.screen(weighted_study(), jobs=1)


@pytest.fixture(scope="module")
def coded():
    return spdoe.screen(CODED, jobs=1)


def test_a_remedys_harm_is_on_page_one_in_the_terminal_and_in_the_summary(weighted):
    plain, fits = weighted.results, weighted.remedy_results
    rise = fits.Brier.mean() - plain.Brier.mean()
    before, after = (
        f"{x.calibration_intercept.mean():.2f}".replace("-", "−") for x in (plain, fits)
    )
    # Equal weights move the log odds by those of the rare class.
    share = rare().y.mean()
    assert fits.calibration_intercept.mean() == pytest.approx(np.log(share / (1 - share)), abs=0.2)
    front, about = weighted._report().front, weighted.summary["remedies"]["logistic"]
    assert "class-weights clearly worsens Brier score and calibration intercept" in front[0].text
    for text in (words_of(front), repr(weighted), about["text"]):
        assert f"changes Brier score by +{rise:.3f} (95% interval" in text
        assert f"calibration intercept from {before} to {after}" in text
    means = {h["measure"]: h["change"] for h in about["harms"] if h["condition"] == "overall"}
    assert set(means) == {"Brier", "calibration_intercept_distance"}
    assert means["Brier"] == pytest.approx(rise)


def test_the_best_remedy_is_not_named_without_its_harm():
    result = spdoe.screen(weighted_study(measures=["recall", "Brier"]), jobs=1)
    text = result.summary["remedies"]["logistic"]["text"]
    assert re.search(r"best remedy is class-weights: .*But it does clear harm: .*Brier score", text)


def test_page_one_names_the_harm_to_classifiers_that_it_has_no_room_for():
    labels = dict.fromkeys("abc", "logistic")
    front = spdoe.screen(weighted_study(classifiers=labels), jobs=1)._report().front
    assert "clear harm comes from class-weights (in Brier score and calibration" in words_of(front)


def test_harm_on_each_of_a_few_tables_is_named_across_them():
    tables = {name: {"file": rare(seed=seed), "target": "y"} for seed, name in enumerate("ab")}
    result = spdoe.screen(weighted_study(data={"tables": tables}), jobs=1)
    assert "class-weights does clear harm to Brier score on 2 of 2" in result.summary["findings"][1]


def test_the_methods_follow_ademp_with_the_studys_numbers(weighted):
    parts = ["Aims", "Data-generating mechanisms", "Estimands", "Methods", "Performance measures"]
    assert re.findall(rf"({'|'.join(parts)}): ", weighted.methods) == parts
    fits = pd.concat([weighted.results, weighted.remedy_results]).fillna({"remedy": ""})
    largest = fits.groupby(["run", "remedy"]).Brier.sem().max()
    assert f"{largest:#.2g} for Brier score" in weighted.methods
    assert "None of the 24 fits failed" in weighted.methods
    assert "not the uncertainty about new data" in weighted.methods


def test_the_nested_loop_plot_has_each_runs_mean_above_its_levels():
    factors = {"label_noise": [0, 0.1, 0.3], "train_size": [900, 300]}
    study = weighted_study(factors=factors, design="full", remedies=None, replicates=2)
    result = spdoe.screen(study, jobs=1)
    *panels, loops = result.figures["nested-loop-plot"].axes
    order = [int(tick.get_text()) for tick in loops.get_xticklabels()]
    plan = result.plan.set_index("run").loc[order]
    assert sorted(order) == [1, 2, 3, 4, 5, 6]
    ranks = []
    for text, line in zip(loops.texts, loops.lines, strict=True):
        name = text.get_text().split(":")[0].strip()
        ranks.append([factors[name].index(level) for level in plan[name]])
        assert np.corrcoef(line.get_ydata()[::2], ranks[-1])[0, 1] == pytest.approx(1)
    assert list(zip(*ranks, strict=True)) == sorted(zip(*ranks, strict=True))
    for ax, measure in zip(panels, study["measures"], strict=True):
        (markers,) = (line for line in ax.lines if line.get_marker() == "o")
        means = result.results.groupby("run")[measure].mean()[order]
        np.testing.assert_allclose(markers.get_ydata(), means)
    assert [[0, 0] in [list(x.get_ydata()) for x in ax.lines] for ax in panels] == [0, 0, 1]


def test_the_table_of_scenarios_is_exported_with_its_errors_and_failures(tmp_path):
    factors = {"n_%": {"sets": "train_size", "levels": [300, 24]}}
    keys = {"factors": factors, "design": "full", "classifiers": ["lda", "qda"], "measures": ["CR"]}
    result = spdoe.screen(CODED | keys, out=tmp_path, jobs=1, pdf=False, export=True)
    latex = (tmp_path / "tables/scenarios.tex").read_text()
    shown = np.array(re.findall(r"(\d\.\d+) \((\d\.\d+)\)", latex), float)
    fits = result.results.groupby(["run", "classifier"], sort=False).CR
    np.testing.assert_allclose(shown, fits.agg(["mean", "sem"]).dropna(), atol=6e-4)
    assert "3 failed" in latex
    assert r"n\_\%" in latex
    assert (tmp_path / "figures/nested-loop-plot.pdf").is_file()
    assert "Of 18 fits, 3 failed" in text_of(tmp_path)


@pytest.mark.parametrize(("measure", "axis"), [("CR", "Loss in"), ("Brier", "Rise in")])
def test_harm_points_right_whichever_way_the_measure_is_better(measure, axis):
    keys = {"factors": {"train_size": [300, 18]}, "design": "full", "classifiers": ["lda"]}
    result = spdoe.screen(CODED | keys | {"measures": [measure], "reference": "none"}, jobs=1)
    means, (ax,) = (
        result.results.groupby("run")[measure].mean(),
        result.figures["the-effect-of-each-factor"].axes,
    )
    assert ax.containers[0][0].get_width() == pytest.approx(abs(means[2] - means[1]))
    assert ax.get_xlabel().startswith(axis)
    dots = result.figures["effects"].axes[0].collections[-1].get_offsets()
    assert dots[0, 0] == pytest.approx(abs(means[2] - means[1]))


@pytest.mark.parametrize(("others", "is_cut"), [(6, True), (1, False)])
def test_a_bar_is_cut_short_only_to_make_room_for_many_clear_ones(others, is_cut):
    bars = [("c", Row(Estimate(x, 0.001, 9), "worse", str(x))) for x in [0.5, *[0.02] * others]]
    (ax,) = Harms([Group("a factor", bars)], "Loss").draw().axes
    longest = ax.containers[0][0].get_width()
    assert (longest < 0.5) == is_cut
    assert "0.5" in ax.texts[0].get_text()
    assert not is_cut or max(ax.get_xticks()) < longest


def test_codes_give_way_to_names_but_stay_in_the_files(coded):
    report, code = coded._report(), re.compile(r"\b(TO|DP|SK)\b")
    kept = ("How to read this report", "Repeating this study")
    blocks = [*report.front, *(b for s in report.sections if s.title not in kept for b in s.blocks)]
    drawn = [t.get_text() for figure in coded.figures.values() for t in figure.findobj(Text)]
    captions = [getattr(block, "caption", "") for block in blocks]
    text = " ".join([words_of(blocks), *captions, *drawn, repr(coded)])
    assert not code.findall(re.sub(r"“[a-z_]+: .*?”", "", text))
    assert "training rows × dependence" in text
    assert set(coded.effects.term) == {"Baseline", "TO", "DP", "SK"}
    assert coded.summary["findings"][0]["factor"] in CODED["factors"]
