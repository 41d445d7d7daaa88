import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook
from pandas.testing import assert_frame_equal
from scipy import stats

import spdoe
from spdoe import InputError
from spdoe.inputs.document import from_yaml
from spdoe.studies.design_block import DESIGN_TYPES
from tests.helpers import coded_plan, limits, text_of

MIXED = {
    "time": [80, 90],
    "dose": {"levels": [1, 100], "scale": "log"},
    "cycles": {"levels": [10, 20], "type": "integer"},
    "resin": ["old", "new"],
}


@pytest.mark.parametrize("kind", [kind for kind in DESIGN_TYPES if "simplex" not in kind])
def test_every_type_makes_a_sheet_whose_analysis_recovers_the_truth(kind):
    plan = {
        "design": {"type": kind} | ({"runs": 8} if kind == "fractional" else {}),
        "factors": MIXED,
    }
    runs = spdoe.plan(plan).runs
    assert list(runs) == ["run_order", "std_order", *MIXED, "y"]
    assert sorted(runs.std_order) == runs.run_order.tolist() != runs.std_order.tolist()
    assert runs.cycles.dtype.kind == "i"
    runs["y"] = 3 * runs.time + 2 * np.log(runs.dose) - runs.cycles + 4 * (runs.resin == "new")
    found = spdoe.analyze(plan, runs).summary["responses"]["y"]["natural"]
    expected = dict.fromkeys(found, 0) | {"Intercept": 2, "time": 3, "ln(dose)": 2, "cycles": -1}
    assert found == pytest.approx(expected | {"resin": 2}, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["box-behnken", "definitive", "optimal", "latin-hypercube"])
def test_screening_takes_the_same_design_block(kind, small, tmp_path):
    factors = {"train_size": [150, 60], "label_noise": [0.0, 0.2], "skewness": [0.0, 0.5]}
    design = {"type": kind} | ({"runs": 12} if kind == "latin-hypercube" else {})
    study = small | {"design": design, "factors": factors, "classifiers": ["lda"], "replicates": 2}
    study["measures"] = ["rCR"]
    result = spdoe.screen(study, jobs=1, out=tmp_path, pdf=False)
    assert result.plan.label_noise.nunique() > 2
    assert result.effects.query("term == 'label_noise'").effect.notna().all()


def test_the_seed_decides_the_order_and_nothing_else():
    plan = coded_plan(3, design={"type": "full", "center": 2}, replicates=2)
    first, again, other = (spdoe.plan(plan, seed=seed).runs for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    standard = spdoe.plan(plan | {"randomize": False}).runs.drop(columns="run_order")
    assert_frame_equal(other.sort_values("std_order", ignore_index=True)[list(standard)], standard)
    assert standard.A.tolist() == ([-1, 1] * 4 + [0, 0]) * 2


def test_mixed_levels_cross_in_full():
    factors = {"oven": ["a", "b", "c"], "heat": [100, 120, 200], "lid": [True, False]}
    runs = spdoe.plan({"design": "full", "factors": factors}).runs
    assert len(runs.drop_duplicates(list(factors))) == len(runs) == 18
    assert set(runs.heat) == {100, 120, 200}


@pytest.mark.parametrize(
    ("k", "design", "replicates", "sizes"),
    [
        (4, {"type": "full", "blocks": 2}, 1, [8, 8]),
        (5, {"type": "full", "blocks": 4, "center": 4}, 1, [9] * 4),
        (3, {"type": "full", "blocks": 3}, 3, [8] * 3),
        (3, {"type": "full", "blocks": 4}, 2, [4] * 4),
        (4, {"type": "box-behnken", "blocks": 3}, 1, [9] * 3),
        (
            3,
            {"type": "central-composite", "alpha": "orthogonal-blocks", "center": [3, 2]},
            1,
            [11, 8],
        ),
        (
            3,
            {
                "type": "central-composite",
                "alpha": "orthogonal-blocks",
                "center": [4, 2],
                "blocks": 3,
            },
            1,
            [6, 6, 8],
        ),
    ],
)
def test_blocks_follow_each_other_and_leave_the_coefficients_alone(k, design, replicates, sizes):
    plan = coded_plan(k, design=design, replicates=replicates)
    runs = spdoe.plan(plan).runs
    assert runs.block.is_monotonic_increasing
    assert runs.groupby("block").size().tolist() == sizes
    unlabelled = runs.assign(y=100 + runs.block**2).drop(columns="block")
    with pytest.raises(spdoe.InputError, match=r"has no column 'block'.*block: none"):
        spdoe.analyze(plan, unlabelled)
    plain = {"block": "none", "whole_plot": "none", "analysis": {"drift": False}}
    ignored = spdoe.analyze(plan | plain, unlabelled)
    assert len(ignored.coefficients) >= 1 + k * (k + 1) // 2
    assert abs(ignored.coefficients.coefficient[1:]).max() < 1e-9


def test_an_interaction_lost_to_blocks_is_named():
    result = spdoe.plan(coded_plan(3, design={"type": "full", "blocks": 4}))
    assert limits(result)["blocks"].count(":") == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("k", "design", "model", "fewest"),
    [
        (5, {"type": "fractional", "runs": 8}, "interactions", 16),
        (4, "plackett-burman", "interactions", 11),
        (3, {"type": "full", "center": 4}, "quadratic", 10),
        (6, "definitive", "quadratic", 28),
        (4, {"type": "fractional", "runs": 8}, ["linear", "A:B", "C:D"], 7),
        (3, {"type": "full", "blocks": 4}, "interactions", 10),
    ],
)
def test_a_plan_too_small_for_its_model_is_refused_with_plans_that_do(k, design, model, fewest):
    plan = coded_plan(k, design=design, analysis={"model": model})
    with pytest.raises(InputError, match="cannot estimate the model") as caught:
        spdoe.plan(plan)
    offered = [from_yaml(text) for text in re.findall("`(.*?)`", str(caught.value))]
    assert min(len(spdoe.plan(plan | block).runs) for block in offered) == fewest


def test_auto_takes_the_smallest_standard_plan_for_the_model():
    sizes = [
        len(spdoe.plan(coded_plan(k, analysis={"model": model})).runs)
        for k, model in [(7, "linear"), (9, "linear"), (5, "interactions"), (3, "quadratic")]
    ]
    assert sizes == [8, 12, 16, 15]


@pytest.mark.parametrize(
    ("plan", "truths"),
    [
        (
            coded_plan(3, design="central-composite", power={"effect": 2, "noise": 2}),
            {"A": lambda r: r.A / 2, "A:B": lambda r: r.A * r.B / 2, "C^2": lambda r: r.C**2},
        ),
        (
            coded_plan(
                7, design={"type": "plackett-burman", "runs": 12}, power={"effect": 2, "noise": 1}
            ),
            {"G": lambda r: r.G / 2},
        ),
        (
            {
                "design": {"type": "full", "blocks": 2},
                "factors": {"A": [-1, 1], "oven": ["a", "b", "c"]},
                "replicates": 2,
                "power": {"effect": 2.5, "noise": 1},
            },
            {
                "oven": lambda r: r.oven.map({"a": 0.5, "b": 0, "c": -0.5}),
                "A:oven": lambda r: r.A * r.oven.map({"a": 0.5, "b": -0.5, "c": 0}),
            },
        ),
    ],
)
def test_power_agrees_with_simulated_f_tests(plan, truths):
    from statsmodels.formula.api import ols

    result, rng = spdoe.plan(plan), np.random.default_rng(0)
    runs = result.runs.assign(y=0.0).rename(columns={"C": "c"})
    spell = {
        t: t.replace("C^2", "I(c**2)").replace("C", "c").replace("oven", "C(oven, Sum)")
        for t in result.summary["terms"]
    }
    spell = {t: re.sub(r"^(\w)\^2", r"I(\1**2)", s) for t, s in spell.items()}
    model = ols("y ~ " + " + ".join([*spell.values(), *["block"] * ("block" in runs)]), runs)
    X = pd.DataFrame(model.exog, columns=model.exog_names)

    def sse(columns, y):
        return np.square(y - columns.to_numpy() @ np.linalg.pinv(columns) @ y).sum(axis=0)

    for term, truth in truths.items():
        mean = plan["power"]["effect"] * truth(result.runs).to_numpy(float)
        y = mean[:, None] + plan["power"]["noise"] * rng.standard_normal((len(runs), 20_000))
        own = [name for name in X if re.sub(r"\[.*?\]| ", "", name) == spell[term].replace(" ", "")]
        df = len(X) - X.shape[1]
        f = (sse(X.drop(columns=own), y) / sse(X, y) - 1) * df / len(own)
        found = np.mean(stats.f.sf(f, len(own), df) < 0.05)
        assert 0.1 < found < 0.95
        assert result.summary["terms"][term]["power"] == pytest.approx(found, abs=0.012)


def test_an_orthogonal_plan_has_the_efficiency_and_variance_of_theory():
    summary = spdoe.plan(coded_plan(3, design="full", analysis={"model": "linear"})).summary
    assert summary["d_efficiency"] == pytest.approx(1)
    assert summary["mean_prediction_variance"] == pytest.approx((1 + 3 / 3) / 8)
    factors = {"a": list("xyz"), "b": list("pqrs"), "c": [0, 1]}
    summary = spdoe.plan({"design": "full", "factors": factors}).summary
    assert [
        summary["d_efficiency"],
        *(t["vif"] for t in summary["terms"].values()),
    ] == pytest.approx([1] * 7)


@pytest.mark.parametrize(
    ("first", "augment", "model", "added"),
    [
        (coded_plan(7, design="plackett-burman"), {"add": "fold-over"}, ["linear", "A:B"], 8),
        (coded_plan(2, design={"type": "full", "center": 3}), {"add": "axial"}, "quadratic", 7),
        (
            coded_plan(4, design={"type": "fractional", "runs": 8}),
            {"add": "optimal", "runs": 4},
            "interactions",
            4,
        ),
    ],
)
def test_augmenting_keeps_the_results_and_frees_a_term(first, augment, model, added):
    def run(runs, shift):
        return 10 + shift + runs.A + 3 * runs.A * runs.B

    made = spdoe.plan(first).runs.assign(notes="x")
    made.loc[0, "A"] += 0.05
    made["y"] = run(made, 0)
    plan = first | {"augment": augment | {"file": made[::-1]}, "analysis": {"model": model}}
    runs = spdoe.plan(plan).runs
    assert_frame_equal(runs[: len(made)][list(made)], made, check_dtype=False)
    assert runs.block.tolist() == [1] * len(made) + [2] * added
    runs["y"] = runs.y.fillna(run(runs, 5))
    found = spdoe.analyze(plan, runs).coefficients.set_index("term").coefficient
    assert dict(found[abs(found) > 1e-9]) == pytest.approx(
        {"Intercept": 12.5, "A": 1, "A:B": 3, "block": -2.5}
    )


@pytest.mark.parametrize("name", ["runs.csv", "runs.xlsx"])
def test_a_sheet_with_results_is_never_written_over(name, cli, save, tmp_path):
    plan, folder = save(coded_plan(2)), tmp_path / "reports/study"
    for seed in (1, 2):
        assert cli("design", plan, "--no-report", "--seed", seed).exit_code == 0
    runs = pd.read_csv(folder / "runs.csv")
    assert_frame_equal(pd.read_excel(folder / "runs.xlsx"), runs, check_dtype=False)
    assert_frame_equal(spdoe.plan(plan, seed=2).runs, runs)
    filled = runs.assign(y=[1, 2, 4, 9])
    (filled.to_csv if name == "runs.csv" else filled.to_excel)(folder / name, index=False)
    before = {path: path.read_bytes() for path in folder.glob("runs.*")}

    refused = cli("design", save(coded_plan(3, responses=["other"]), "b.yaml"), "--out", folder)
    assert (refused.exit_code, name in refused.stderr) == (2, True)
    assert cli("report", folder, "--no-report").exit_code == 0
    assert cli("analyze", plan, folder / name, "--no-report").exit_code == 0
    assert {path: path.read_bytes() for path in before} == before


def test_names_stay_text_in_the_sheets_and_the_report_and_are_read_back(tmp_path):
    factors = {"=1+1": ["-", "+"], "<b>$x$</b>": ["=A1", "1-2"], "Temp (°C)": [-5, 5]}
    plan = {"design": "full", "factors": factors, "responses": ["@y"]}
    spdoe.plan(plan, out=tmp_path, pdf=False)
    book = load_workbook(tmp_path / "runs.xlsx")
    assert {cell.data_type for row in book.active for cell in row} == {"s", "n"}
    assert "<b>$x$</b>" in text_of(tmp_path)
    runs = pd.read_csv(tmp_path / "runs.csv")
    runs["'@y"] = 2.0 * (runs["'=1+1"] == "'+") + runs["Temp (°C)"]
    runs.to_csv(tmp_path / "done.csv", index=False)
    effects = spdoe.analyze(plan, tmp_path / "done.csv").summary["responses"]["@y"]["effects"]
    assert (effects["=1+1"], effects["Temp (°C)"]) == pytest.approx((2, 10))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"factors": {"A": ["0,5", "1,5"]}}, "decimal point"),
        ({"factors": {"A": [0, 5, 1, 5]}}, "repeat a value"),
        ({"factors": {"A": [80, "9O"]}}, "mix numbers and text"),
        ({"factors": {"A": {"levels": [0, 1], "scale": "log"}}}, "above 0"),
        ({"factors": {"A": list("xyz")}, "design": "plackett-burman"}, "takes two levels"),
        ({"factors": {"A": list("xy")}, "design": "central-composite"}, "numeric factor"),
        ({"responses": ["A"]}, "has a column 'A' already"),
        ({"responses": {"y": {"goal": "maximize", "low": 5, "high": 1}}}, "must rise"),
        ({"responses": {"y": "target"}}, "needs a value"),
        ({"replicates": 10**9}, "65,536"),
        ({"design": {"type": "full", "center": 10**9}}, "65,536"),
        ({"design": {"type": "full", "blocks": 3}}, "too few for 3 blocks"),
        ({"analysis": {"model": ["A", "Z"]}}, "unknown factor 'Z'"),
    ],
)
def test_mistakes_name_their_line_and_cause(change, message, save):
    with pytest.raises(InputError, match=rf"study.yaml:\d+: .*{message}"):
        spdoe.plan(save(coded_plan(2) | change))


@given(st.floats(-1e3, 1e3), st.floats(0.01, 1e3), st.sampled_from([0.01, 0.5, 1]))
@pytest.mark.slow
def test_a_step_rounds_every_setting_between_the_levels(low, width, step):
    levels = [low, low + width + 10 * step]
    plan = {
        "design": "central-composite",
        "factors": {"A": {"levels": levels, "step": step}, "B": [0, 1]},
    }
    others = spdoe.plan(plan).runs.query("A not in @levels").A / step
    assert np.abs(others - others.round()).max() < 1e-5
