import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import approx_fprime
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_circles
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from spdoe import InputError
from spdoe.errors import FitError
from spdoe.estimators import KNN, LDA, QDA, SVM, NaiveBayes, NeuralNetwork, Parzen, Tree, machine
from spdoe.estimators.base import validation_split
from spdoe.estimators.marquardt import Net, NormalEquations, _determined, as_inputs, train
from tests.helpers import older_scikit_learn

X, y = load_iris(return_X_y=True)


@parametrize_with_checks(
    [LDA(), QDA(), Tree(), NaiveBayes(), KNN(), NeuralNetwork(), SVM(), Parzen()]
)
def test_scikit_learns_estimator_checks(estimator, check):
    too_small = check.func.__name__ in ("check_n_features_in_after_fitting", "check_dtype_object")
    if too_small and isinstance(estimator, QDA) and older_scikit_learn("1.7"):
        pytest.skip("this version's check has fewer rows in a class than QDA needs")
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "versicolor"),
    [
        (LDA(), [0.734418592592, 0.570337483470, 0.981160402507]),
        (QDA(), [0.678533121209, 0.375978021275, 0.897605884824]),
    ],
)
def test_discriminants_against_r(estimator, versicolor):
    # MASS 7.3-66: predict(lda(Species ~ ., iris[c(1:30, 51:120), ]), iris[c(71, 84, 134), ])
    rows = np.r_[:30, 50:120]
    posterior = estimator.fit(X[rows], y[rows]).predict_proba(X[[70, 83, 133]])
    assert_allclose(posterior[:, 1], versicolor, atol=1e-10)


@pytest.mark.parametrize("estimator", [LDA(), QDA(), LDA(0.2), QDA(0.2), NaiveBayes(), KNN()])
def test_units_of_measurement_do_not_matter(estimator):
    rows, labels = load_breast_cancer(return_X_y=True)
    other = rows * np.logspace(-9, 9, rows.shape[1])
    expected = estimator.fit(rows, labels).predict_proba(rows)
    assert_allclose(estimator.fit(other, labels).predict_proba(other), expected, atol=1e-6)


@pytest.mark.parametrize("make", [LDA, QDA])
@pytest.mark.parametrize(
    ("rows", "labels", "cause"),
    [
        (np.c_[X, X[:, 0] + X[:, 1]], y, "linear combinations"),
        (np.c_[X, np.full(150, 0.1)], y, "predictor 5 is constant"),
        (np.c_[X, y], y, "predictor 5 is constant"),
        (X[::25], y[::25], "too few"),
    ],
)
def test_a_singular_covariance_is_named_and_shrinkage_mends_it(make, rows, labels, cause):
    with pytest.raises(FitError, match=f"Singular.*{cause}.*shrinkage"):
        make().fit(rows, labels)
    assert make(shrinkage=0.1).fit(rows, labels).score(rows, labels) > 0.9


def test_naive_bayes_is_a_product_of_predictive_t_densities():
    rows, labels = X[40:108], y[40:108]
    joint = []
    for c in range(3):
        own = rows[labels == c]
        n = len(own)
        t = stats.t(n - 1, own.mean(axis=0), own.std(axis=0, ddof=1) * np.sqrt(1 + 1 / n))
        joint.append((n + 1) / (68 + 3) * t.pdf(X).prod(axis=1))
    expected = (joint / np.sum(joint, axis=0)).T
    assert_allclose(NaiveBayes().fit(rows, labels).predict_proba(X), expected, atol=1e-10)


def test_knn_takes_the_k_of_least_leave_one_out_error():
    rows, labels = load_wine(return_X_y=True)
    rows, labels = scale(rows[::2]), labels[::2]
    # Asked about no rows, scikit-learn finds each training row's neighbours among the others.
    votes = (labels[KNeighborsClassifier(k).fit(rows, labels).kneighbors()[1]] for k in range(1, 7))
    rates = [np.mean([np.bincount(row).argmax() for row in vote] == labels) for vote in votes]
    fitted = KNN().fit(rows, labels)
    assert fitted.k_ == 1 + np.argmax(rates)
    peer = KNeighborsClassifier(fitted.k_).fit(rows, labels)
    assert_allclose(fitted.predict_proba(rows + 0.3), peer.predict_proba(rows + 0.3))


def test_the_tree_grows_larger_leaves_on_noisy_labels_and_refits_on_all_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 3))
    fitted = Tree(random_state=0).fit(rows, (rows[:, 0] > 0) ^ (rng.random(1000) < 0.2))
    assert fitted.min_leaf_ >= 8
    assert fitted.tree_.tree_.n_node_samples[0] == 1000


def test_the_validation_quarter_is_stratified_and_leaves_every_class_a_row():
    labels = np.repeat([0, 1, 2, 3], [40, 8, 2, 1])
    learn, check = validation_split(labels, 0)
    assert np.bincount(labels[check], minlength=4).tolist() == [10, 2, 1, 0]
    assert sorted([*learn, *check]) == list(range(51))


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_the_nets_normal_equations_match_a_numerical_jacobian(precision):
    rng = np.random.RandomState(0)
    net, rows, errors = Net.random(4, 3, 2, rng), scale(X[::10]), rng.normal(size=(15, 2))
    jacobian = approx_fprime(net.weights, lambda w: net.with_weights(w).outputs(rows).ravel())
    inputs = as_inputs(rows)
    curvature, pull = NormalEquations(net, inputs, precision).at(
        net, net.forward(inputs)[0], errors.T
    )
    assert_allclose(curvature, jacobian.T @ jacobian, atol=1e-5)
    assert_allclose(pull, jacobian.T @ errors.ravel(), atol=1e-5)


@pytest.mark.parametrize("make", [NeuralNetwork, SVM])
def test_flexible_classifiers_learn_a_ring(make):
    rows, labels = make_circles(600, noise=0.1, factor=0.4, random_state=0)
    assert make(random_state=0).fit(rows[:100], labels[:100]).score(rows[100:], labels[100:]) > 0.93


def test_evidence_updates_pull_an_overfitted_net_back_to_the_truth():
    rng = np.random.RandomState(0)
    rows = rng.normal(size=(2100, 5))
    truth = np.tanh(rows[:, :1])
    noisy = truth[:100] + rng.normal(0, 0.3, (100, 1))
    loose = train(Net.random(5, 6, 1, rng), rows[:100], noisy, 30, 0.01)
    tight = train(loose, rows[:100], noisy, 100, 0.01, evidence=True)
    before, after = (np.square(net.outputs(rows) - truth)[100:].mean() for net in (loose, tight))
    assert after < before / 2


@pytest.mark.parametrize("cached_rows", [3000, 0])
def test_svm_margins_are_libsvms_over_the_weight_norm(monkeypatch, cached_rows):
    monkeypatch.setattr(machine, "_MOST_CACHED_ROWS", cached_rows)
    margins = SVM(C=3, sigma2=2, standardize=False).fit(X, y).decision_function(X)
    for c in range(3):
        peer = SVC(C=3, gamma=1 / 4).fit(X, y == c)
        dual = peer.dual_coef_[0]
        norm = np.sqrt(dual @ rbf_kernel(peer.support_vectors_, gamma=1 / 4) @ dual)
        assert_allclose(margins[:, c], peer.decision_function(X) / norm, atol=1e-3)


def test_svm_tunes_on_the_thesis_box_and_keeps_the_best_point_observed():
    fitted = SVM(random_state=0).fit(X, y)
    tried = np.array([[e["C"], e["sigma2"], e["error"]] for e in fitted.evaluations_])
    assert len(tried) in (9, 10)
    assert_allclose(tried[:, :2].min(axis=0), [0.1, 4 / np.e**2])
    assert_allclose(tried[:, :2].max(axis=0), [100, 4 * np.e])
    assert_array_equal([fitted.C_, fitted.sigma2_, tried[:, 2].min()], tried[0])
    assert {e["C"] for e in SVM(C=2).fit(X, y).evaluations_} == {2}


def test_on_many_rows_the_svm_gives_only_its_best_points_all_of_them():
    rows, labels = make_circles(1200, noise=0.2, factor=0.5, random_state=0)
    labels[:2] = 2  # a class with too few rows to be thinned
    fitted = SVM(random_state=0).fit(rows, labels)
    learn, check = validation_split(labels, 0)
    best, others = fitted.evaluations_[:3], fitted.evaluations_[3:]
    assert {point["rows"] for point in best} == {len(learn)}
    assert max(point["rows"] for point in others) <= len(learn) / 3 + 3
    assert fitted.evaluations_[0]["error"] == min(point["error"] for point in best)
    for point in best:
        alone = SVM(point["C"], point["sigma2"], standardize=False)
        alone.fit(scale(rows)[learn], labels[learn])
        error = 1 - alone.score(scale(rows)[check], labels[check])
        assert point["error"] == pytest.approx(error, abs=1.5 / len(check))


@pytest.mark.parametrize("size", [1, 1e20])
def test_the_number_of_determined_weights_is_mackays_sum_over_eigenvalues(size):
    jacobian = np.random.default_rng(0).normal(size=(12, 20))
    curvature = size * jacobian.T @ jacobian
    eigenvalues = np.linalg.eigvalsh(curvature).clip(0)
    assert _determined(curvature, 0.3) == pytest.approx(np.sum(eigenvalues / (eigenvalues + 0.3)))


@pytest.mark.parametrize("estimator", [LDA(2), KNN(0), SVM(C=-1), Tree(1.5), KNN(standardize="no")])
def test_bad_parameters_are_named(estimator):
    with pytest.raises(InputError, match="must be"):
        estimator.fit(X, y)
