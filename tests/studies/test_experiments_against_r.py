"""Published experiments, beside what R's lm and rsm make of them."""

import json

import numpy as np
import pandas as pd
import pytest

import spdoe

CASES = [
    "box_meyer_tensile", "cast_fatigue_pb12", "chemreact_ccd", "filtration_2x4",
    "filtration_centre", "nist_catapult", "nist_ceramic", "reactor_2x5", "reactor_pb12",
    "trebuchet_bbd", "tyre_tread_ccd",
]  # fmt: skip


def close(expected, tolerance=1e-8):
    return pytest.approx(expected, rel=tolerance, abs=tolerance)


@pytest.fixture
def case(shared):
    def read(name):
        folder = shared / "reference/experiments"
        known = json.loads((folder / f"{name}.expected.json").read_text())
        factors = {key: [f["low"], f["high"]] for key, f in known["factors"].items()}
        plan = {"factors": factors, "responses": known["responses"]}
        return known, plan, pd.read_csv(folder / f"{name}.csv")

    return read


def fitted(known, plan, table, name):
    model = known["models"][name]
    dummies = {term: [-1, 1] for term in model["terms"] if term.startswith("dummy")}
    plan = plan | {
        "factors": plan["factors"] | dummies,
        "responses": [model["response"]],
        "analysis": {"model": model["terms"]},
        "block": model.get("block"),
    }
    table = table.iloc[np.array(model["rows"]) - 1] if "rows" in model else table
    if "recode" in model:  # NIST takes 62 for the centre of 45 and 80
        table = table.replace({"stop": {62: 62.5}})
    return spdoe.analyze(
        plan, table if "block" in model else table.drop(columns="block", errors="ignore")
    )


@pytest.mark.parametrize("name", CASES)
def test_every_model(case, name):
    known, plan, table = case(name)
    for label, model in known["models"].items():
        result = fitted(known, plan, table, label)
        ours, rows = (
            result.summary["responses"][model["response"]],
            result.coefficients.set_index("term"),
        )
        assert rows.index[0] == "Intercept"
        assert (ours["runs"], ours["residual_df"]) == (model["n"], model["df_resid"])
        assert dict(rows.coefficient) == close(model["coef"])
        if lenth := model.get("lenth"):
            found = ours["lenth"]
            assert [found[k] for k in ("pse", "me", "sme", "df")] == close(
                [lenth[k] for k in ("PSE", "ME", "SME", "df")]
            )
            assert ours["effects"] == close(lenth["effects"])
            for key in ("ME", "SME"):
                assert found[f"beyond_{key.lower()}"] == list(np.ravel(lenth[f"beyond_{key}"]))
        if model["df_resid"]:
            check_tests(model, result, ours, rows)
        if shape := model.get("canonical"):
            found = ours["stationary"]
            assert found["kind"] == shape["kind"]
            assert found["point"] == close(shape["stationary_natural"])
            assert found["coded"] == close(shape["stationary_coded"])
            assert found["eigenvalues"] == close(shape["eigenvalues"])
            assert found["predicted"] == close(shape["predicted"])
        steps = result.path.set_index("radius")
        for factor, (low, high) in plan["factors"].items():
            if isinstance(low, str):
                continue
            coded = (2 * steps[factor] - low - high) / (high - low)
            for step in model.get("ridge_max", []):
                assert coded[step["radius"]] == close(step["coded"][factor])
                assert steps.predicted[step["radius"]] == close(step["predicted"])
            if ascent := model.get("steepest_ascent_unit_coded"):
                assert coded[1] == close(ascent[factor])


def check_tests(model, result, ours, rows):
    for column in ("se", "t"):
        assert dict(rows[column]) == close(model[column])
    assert dict(rows.p) == pytest.approx(model["p"], rel=1e-8, abs=0)
    assert dict(rows.vif[1:]) == close(model["vif"])
    names = {"r2": "r2", "r2_adjusted": "r2_adj", "r2_predicted": "r2_pred", "sigma": "sigma"}
    assert [ours[k] for k in names] == close([model[k] for k in names.values()])
    anova = result.anova.set_index("source")
    assert [anova.F["Model"], anova.p["Model"], anova.ss["Residual"]] == close(
        [model["F"], model["F_p"], model["ss_resid"]]
    )
    if lack := model["lack_of_fit"]:
        found = [*ours["lack_of_fit"].values(), *ours["pure_error"].values()]
        assert found == close(
            [lack[k] for k in ("ss_lof", "df_lof", "F", "p", "ss_pure", "df_pure")]
        )
    else:
        assert "lack_of_fit" not in ours


@pytest.mark.parametrize(
    ("name", "model", "key"),
    [
        ("filtration_centre", "reduced", "curvature"),
        ("chemreact_ccd", "first_block_linear", "curvature_first_block"),
    ],
)
def test_curvature(case, name, model, key):
    known, plan, table = case(name)
    (ours,) = fitted(known, plan, table, model).summary["responses"].values()
    theirs = known[key] | {"df": 1, "gap": known[key]["mean_centre"] - known[key]["mean_factorial"]}
    assert ours["curvature"] == close({k: theirs[k] for k in ("ss", "df", "F", "p", "gap")})


def test_box_cox(case):
    known, plan, table = case("nist_ceramic")
    result = fitted(known, plan, table, "reduced")
    assert result.summary["responses"]["strength"]["box_cox"]["lambda"] == close(
        known["box_cox"]["lambda"],
        1e-6,  # R's optimize stops about 1e-7 from the minimum
    )


def test_desirability(case):
    known, plan, table = case("tyre_tread_ccd")
    theirs = known["desirability"]
    best = spdoe.analyze(plan | {"responses": theirs["goals"]}, table).summary["optimum"]
    assert best["desirability"] == close(theirs["D"], 1e-6)
    assert best["coded"] == close(theirs["optimum_coded"], 1e-3)
    assert {k: v["desirability"] for k, v in best["responses"].items()} == close(theirs["d"], 1e-3)


@pytest.mark.parametrize("name", ["cast_fatigue_pb12", "reactor_pb12", "box_meyer_tensile"])
def test_aliases(case, name):
    known, plan, table = case(name)
    rows = fitted(known, plan, table, next(iter(known["models"]))).coefficients.set_index("term")
    for term, text in rows.aliases[1:].items():
        ours = {part.split()[0]: float(part.split()[1].strip("()")) for part in text.split("; ")}
        if "alias_matrix" in known:
            assert ours == close({k: w for k, w in known["alias_matrix"][term].items() if w}, 1e-3)
        else:
            chain = np.ravel(known["alias_chains_to_order_2"][term])
            assert ours == {other.lstrip("-"): -1 if other[0] == "-" else 1 for other in chain}


@pytest.mark.parametrize(
    ("name", "needed"),
    [
        ("cast_fatigue_pb12", {"polish", "polish:final"}),
        ("reactor_pb12", {"catalyst", "catalyst:temperature", "temperature:concentration"}),
    ],
)
def test_the_search_finds_the_published_interactions(case, name, needed):
    _, plan, table = case(name)
    summary = spdoe.analyze(plan, table).summary
    (ours,) = summary["responses"].values()
    assert needed <= set(ours["search"][0]["terms"])
    warning = next(x["text"] for x in summary["limits"] if x["kind"] == "partly-aliased")
    assert all(term in warning for term in needed)


@pytest.mark.parametrize("name", ["filtration_2x4", "reactor_2x5"])
def test_reduction_reaches_the_published_model(case, name):
    known, plan, table = case(name)
    (ours,) = (
        spdoe.analyze(plan | {"analysis": {"reduce": True}}, table).summary["responses"].values()
    )
    assert ours["terms"] == known["models"]["reduced"]["terms"]
