import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import comb

from spdoe import InputError, design
from spdoe.design.factors import Factor, Plan
from spdoe.design.plans import named_model
from spdoe.design.terms import model_matrix, model_terms

THESIS = ["TO", "K", "S", "DP", "DO", "DV", "DD"]


def is_orthogonal(plan):
    X = np.column_stack([np.ones(len(plan)), plan])
    return np.array_equal(X.T @ X, len(X) * np.eye(X.shape[1]))


def word_lengths(plan):
    """Count the defining words of each length from 1 by the MacWilliams identities."""
    k = plan.shape[1]
    weights = (plan.to_numpy() != plan.to_numpy()[0]).sum(axis=1)
    return [
        round(
            np.mean(
                sum((-1) ** i * comb(weights, i) * comb(k - weights, j - i) for i in range(j + 1))
            )
        )
        for j in range(1, k + 1)
    ]


def test_plackett_burman_is_orthogonal_and_smallest():
    for factors in range(1, 100):
        plan = design.plackett_burman(factors)
        assert plan.shape == (4 * (factors // 4 + 1), factors)
        assert is_orthogonal(plan)


def test_plackett_burman_takes_the_next_size_where_none_is_known():
    plan = design.plackett_burman(114)
    assert len(plan) in (116, 120)
    assert is_orthogonal(plan)


def test_the_cyclic_generator_gives_table_6_2():
    rows = ["-------", "--+-+++", "+--+-++", "++--+-+", "+++--+-", "-+++--+", "+-+++--", "-+-+++-"]
    expected = [[1 if sign == "+" else -1 for sign in row] for row in rows]
    assert_array_equal(design.plackett_burman(THESIS, generator="--+-+++"), expected)


def test_k_is_minus_to_by_dp_until_the_fold_over():
    plan = design.plackett_burman(THESIS, generator="--+-+++")
    assert design.alias_matrix(plan).loc["K", "TO:DP"] == -1
    assert not design.alias_matrix(design.fold_over(plan)).to_numpy().any()


def test_twelve_runs_alias_a_third_of_every_other_interaction():
    matrix = design.alias_matrix(design.plackett_burman(7, runs=12)).drop("Intercept")
    expected = [[0 if row in column else 1 / 3 for column in matrix] for row in matrix.index]
    assert_allclose(abs(matrix), expected, atol=1e-9)


@given(st.integers(0, 2**32))
def test_the_alias_matrix_is_the_bias_of_least_squares(seed):
    rng = np.random.default_rng(seed)
    plan, effects = rng.uniform(-1, 1, (9, 4)), rng.normal(size=6)
    y = sum(
        e * plan[:, i] * plan[:, j]
        for e, (i, j) in zip(effects, combinations(range(4), 2), strict=True)
    )
    bias = np.linalg.lstsq(np.column_stack([np.ones(9), plan]), y)[0]
    assert_allclose(design.alias_matrix(plan) @ effects, bias, atol=1e-7)


def test_folding_one_factor_frees_its_interactions():
    plan = design.fold_over(design.fractional_factorial(7, runs=8), ["D"])
    terms = [*"ABCDEFG", "A:D", "B:D", "C:D", "D:E", "D:F", "D:G"]
    assert not design.alias_matrix(plan, terms).loc[["D", *terms[7:]]].to_numpy().any()


def test_full_factorial_is_in_standard_order():
    assert design.full_factorial(2).to_numpy().tolist() == [[-1, -1], [1, -1], [-1, 1], [1, 1]]
    assert design.full_factorial(2, levels=[3, 2])["A"].tolist() == [-1, 0, 1, -1, 0, 1]


@pytest.mark.slow
def test_fractions_have_the_catalogued_minimum_aberration(shared):
    for case in json.loads((shared / "reference/plans/min_aberration_wlp.json").read_text()):
        plan = design.fractional_factorial(case["factors"], runs=case["runs"])
        assert word_lengths(plan)[:7] == [0, 0, *case["A3_to_A7"]], case


@pytest.mark.parametrize(
    ("factors", "resolution", "runs"),
    [(7, 3, 8), (8, 4, 16), (9, 4, 32), (32, 4, 64), (5, 5, 16), (8, 5, 64), (9, 5, 128),
     (17, 5, 256), (3, 5, 8), (10, 10, 512)],
)  # fmt: skip
def test_a_resolution_takes_the_fewest_runs(factors, resolution, runs):
    plan = design.fractional_factorial(factors, resolution=resolution)
    assert len(plan) == runs
    assert not any(word_lengths(plan)[: resolution - 1])


@pytest.mark.parametrize(
    "generators", [["D = A:B", "E = -A:C"], "D=AB, E=-AC", "a b c ab -ac", ["d = a*b", "e=-a*c"]]
)
def test_generators_in_every_spelling(generators):
    plan = design.fractional_factorial(5, generators=generators)
    assert len(plan) == 8
    assert_array_equal(plan[["D", "E"]].T, [plan.A * plan.B, -plan.A * plan.C])


def test_axial_distances_against_rsm(shared):
    for case in json.loads((shared / "reference/plans/ccd_alpha.json").read_text()):
        if case["n0"] == [0, 0] and np.isclose(case["alpha"] ** 2, case["k"]):
            continue  # singular, and refused below
        alpha = {"rotatable": "rotatable", "orthogonal": "orthogonal-blocks"}[case["kind"]]
        plan = design.central_composite(case["k"], alpha=alpha, center=case["n0"])
        assert (len(plan), plan["A"].max()) == pytest.approx((case["runs"], case["alpha"]))


def test_uncorrelated_squares():
    plan = design.central_composite(2, alpha="uncorrelated-squares", center=5)
    assert plan["A"].max() == pytest.approx(1.2671, abs=1e-4)
    assert np.corrcoef(plan.A**2, plan.B**2)[0, 1] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("alpha", ["inscribed", "face-centred"])
@pytest.mark.parametrize("factors", [1, 2, 4])
def test_composites_that_stay_in_the_box_fit_a_quadratic(alpha, factors):
    coded = design.central_composite(factors, alpha=alpha).to_numpy()
    X = model_matrix(coded, model_terms("quadratic", factors))
    assert abs(coded).max() == pytest.approx(1)
    assert np.linalg.matrix_rank(X) == X.shape[1]


def test_a_named_model_keeps_one_term_of_each_alias_chain():
    folded = design.fold_over(design.plackett_burman(7)).to_numpy()
    assert len(named_model(folded, "interactions", list("ABCDEFG"))) == 14


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: design.plackett_burman(7, generator="--++-++"), "orthogonal"),
        (lambda: design.plackett_burman(8, generator="--+-+++"), "too few"),
        (lambda: design.plackett_burman(7, runs=10), "multiple of 4"),
        (lambda: design.full_factorial(17), "limit is 65,536"),
        (lambda: design.fractional_factorial(5, runs=12), "power of 2"),
        (lambda: design.fractional_factorial(5), "exactly one"),
        (lambda: design.fractional_factorial(5, generators=["D=AB", "E=-AB"]), "D and E"),
        (lambda: design.fractional_factorial(5, generators=["D=AB", "E=AD"]), "not defined"),
        (lambda: design.central_composite(2, center=0), "Add a centre run"),
        (lambda: design.alias_matrix(design.plackett_burman(7), "interactions"), "cannot estimate"),
        (lambda: named_model(design.plackett_burman(3).values, "interactions", "ABC"), "from C"),
        (lambda: named_model(design.full_factorial(2).values, "quadratic", "AB"), "three or more"),
    ],
)
def test_impossible_plans_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_plan_is_coded_as_it_is_run():
    size = Factor("n", (1000, 10), log=True, integer=True)
    plan = Plan.from_coded("", (size,), [[-1], [0], [0.5], [1]])
    assert plan.runs == ((1000,), (100,), (32,), (10,))
    assert plan.coded()[:, 0] == pytest.approx([-1, 0, np.log10(100 / 32), 1])
