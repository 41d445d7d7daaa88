import json
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spdoe import InputError, design
from spdoe.design.terms import model_matrix, model_terms


def quadratic(plan):
    return model_matrix(np.asarray(plan), model_terms("quadratic", plan.shape[1]))


@pytest.mark.parametrize("k", range(3, 8))
def test_box_behnken_against_rsm(shared, k):
    theirs = np.array(json.loads((shared / "reference/plans/box_behnken.json").read_text())[str(k)])
    ours = design.box_behnken(k).to_numpy()[:-1]
    orders = permutations(range(k)) if k == 7 else [range(k)]
    assert len(ours) == len(theirs)
    assert any(set(map(tuple, ours[:, list(o)])) == set(map(tuple, theirs)) for o in orders)


@pytest.mark.parametrize("k", [4, 5, 6, 8, 12])
def test_definitive_screening_frees_main_effects_from_all_second_order_terms(k):
    plan = design.definitive_screening(k)
    assert len(plan) == 2 * (k + k % 2) + 1
    products = plan.to_numpy().T @ quadratic(plan)
    assert np.count_nonzero(products) == k


def test_definitive_screening_keeps_categories_at_two_levels_in_their_places():
    plan = design.definitive_screening(list("ABCDE"), categorical=["B"], runs=17)
    assert plan.nunique().tolist() == [3, 2, 3, 3, 3]
    assert len(plan) >= 17
    assert np.count_nonzero(plan.T @ plan) == 5


@pytest.mark.parametrize(("k", "n", "best"), [(3, 10, 0.4095), (3, 14, 0.4630), (4, 18, 0.4549)])
@pytest.mark.parametrize("seed", range(3))
def test_d_optimal_plans_reach_those_of_algdesign(k, n, best, seed):
    X = quadratic(design.optimal(k, runs=n, seed=seed))
    assert np.linalg.det(X.T @ X / n) ** (1 / X.shape[1]) >= 0.99 * best


def test_optimal_plans_for_a_parabola_are_those_of_theory():
    assert design.optimal(1, runs=9)["A"].tolist() == [-1] * 3 + [0] * 3 + [1] * 3
    assert design.optimal(1, runs=12, criterion="I")["A"].tolist() == [-1] * 3 + [0] * 6 + [1] * 3


def test_optimal_extra_runs_complete_a_half_fraction():
    half = design.fractional_factorial(4, runs=8)
    model = ["A", "B", "C", "D", *(":".join(pair) for pair in combinations("ABCD", 2))]
    assert len(design.optimal(4, runs=8, model=model, augment=half).drop_duplicates()) == 16


@pytest.mark.slow
@given(st.integers(1, 5), st.integers(2, 12), st.integers(0, 99))
def test_a_latin_hypercube_visits_every_slice_once(k, n, seed):
    plan = design.latin_hypercube(k, runs=n, seed=seed).to_numpy()
    assert_allclose(
        np.sort(plan, axis=0), np.tile((2 * np.arange(n)[:, None] + 1) / n - 1, k), atol=1e-12
    )


def test_a_composite_plan_on_a_half_cube_is_rotatable():
    plan = design.central_composite(5, resolution=5, center=6)
    X = quadratic(plan)
    directions = np.random.default_rng(0).normal(size=(5, 5))
    rows = quadratic(directions / np.linalg.norm(directions, axis=1, keepdims=True))
    assert (len(plan), plan["A"].max()) == (32, 2)
    assert np.ptp(np.diag(rows @ np.linalg.solve(X.T @ X, rows.T))) < 1e-12


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: design.optimal(3, runs=9), "smallest plan that can has 10 runs"),
        (lambda: design.optimal(30), "150 coefficients"),
        (lambda: design.optimal(2, criterion="A"), "unknown criterion"),
        (lambda: design.box_behnken(2), "three or more"),
        (lambda: design.box_behnken(3, center=0), "centre run"),
        (lambda: design.latin_hypercube(2, runs=10**6), "65,536"),
    ],
)
def test_impossible_plans_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
