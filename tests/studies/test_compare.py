import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from statsmodels.stats.multitest import multipletests

import spdoe
from spdoe.estimators import KNN, LDA, NaiveBayes
from spdoe.evaluation.splitting import KFold
from tests.helpers import blobs, call, limits, text_of


def compare(table, classifiers=("lda",), **keys):
    return spdoe.compare(table, "y", classifiers=classifiers, **{"jobs": 1, "repeats": 1} | keys)


def errors(result):
    return result.estimates.pivot(index="classifier", columns="estimate", values="error")


@pytest.mark.slow
def test_the_corrected_t_test_and_holm_follow_from_scikit_learns_fold_scores():
    table, models = blobs(gap=1.2), {"lda": LDA(), "nb": NaiveBayes(), "knn": KNN(k=1)}
    result = compare(table, models, folds=4, repeats=2)
    splits = [KFold(0, pd.factorize(table.y)[0], None, 4).positions(r + 1) for r in range(8)]
    X, y = table.drop(columns="y"), table.y
    scores = {label: cross_val_score(model, X, y, cv=splits) for label, model in models.items()}
    raw = result.measures.query("scaling == 'none'").set_index("classifier")
    assert raw.CR.to_dict() == pytest.approx({label: s.mean() for label, s in scores.items()})
    assert raw.CR.is_monotonic_decreasing
    pairs = result.pairs.query("measure == 'CR'")
    for pair in pairs.itertuples():
        gaps = scores[pair.first] - scores[pair.second]
        t = gaps.mean() / np.sqrt(gaps.var(ddof=1) * (1 / 8 + 1 / 3))
        assert pair.p == pytest.approx(2 * stats.t.sf(abs(t), 7))
    assert_allclose(pairs.p_adjusted, multipletests(pairs.p, method="holm")[1])


@pytest.mark.slow
def test_iris_has_the_errors_that_mass_gives():
    # R's MASS: lda gets 3 flowers wrong, also by leave-one-out; qda 3, and 4 by leave-one-out.
    found = spdoe.compare(
        "iris", classifiers="lda,qda", estimates="loo", folds=2, repeats=1, jobs=1
    )
    assert_allclose(150 * errors(found)[["apparent", "loo"]], [[3, 3], [3, 4]])


def test_bootstraps_of_one_neighbour_on_noise_have_their_known_bias_and_are_flagged():
    table = blobs(300, "ab", gap=0)
    result = compare(table, {"nn": KNN(k=1)}, estimates="bootstrap", bootstraps=20, folds=3)
    found = errors(result).loc["nn"]
    assert found["apparent"] == 0
    assert_allclose(found[["bias-corrected", ".632", "out-of-bag"]], [0.184, 0.316, 0.5], atol=0.05)
    assert result.estimates.query("optimistic").estimate.tolist() == [
        "apparent",
        "bias-corrected",
        ".632",
    ]
    assert "guessing" in limits(result)
    sound = compare(blobs(300), estimates="bootstrap", bootstraps=9).estimates
    assert set(sound.query("optimistic").estimate) == {"apparent"}


@pytest.mark.slow
def test_selection_stays_inside_the_resampling():
    table = blobs(60, "ab", columns=400, gap=0)
    selected = make_pipeline(SelectKBest(k=5), LDA())
    result = compare(table, {"own": selected, "nb": "nb"}, curves="features", folds=5)
    assert errors(result).loc["own", "apparent"] < 0.25
    assert errors(result).loc["own", "kfold"] > 0.35
    assert result.curves.query("classifier == 'nb'").error.mean() > 0.4


def test_unequal_classifiers_are_called_different():
    result = compare(blobs(), {"lda": "lda", "guess": DummyClassifier()})
    assert "lda is clearly better than guess" in repr(result)
    assert limits(result)["guessing"].startswith("guess may")


class Suspicious(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.seen_, self.classes_ = set(X[:, 0]), np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[[int(x in self.seen_) for x in X[:, 0]]]


@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
def test_no_estimate_tests_on_a_group_that_it_learnt():
    table = blobs(120, "ab").assign(g=np.arange(120) // 6, x1=np.arange(120) // 6 * 0.37)
    table["y"] = np.where(table.index % 6 == 0, "a", "b")
    found = errors(compare(table, [Suspicious()], group="g", estimates="all", bootstraps=3)).iloc[0]
    assert_allclose(
        found[["holdout", "kfold", "loo", "out-of-bag", "apparent"]], [5 / 6] * 4 + [1 / 6]
    )


def test_a_faultless_classifier_is_not_certain():
    raw = compare(blobs(60, gap=30)).measures.iloc[0]
    assert (raw.CR, raw.CR_high) == (1, 1)
    assert raw.CR_low == pytest.approx(60 / (60 + 1.96**2), abs=1e-4)


@pytest.fixture(scope="module")
def curved(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("curves"), blobs(150, columns=12)
    table = table.assign(site=["u", "v"] * 75, x2=table.x2.mask(table.index % 9 == 0))
    keys = {"curves": "all", "folds": 3, "regularize": {"knn": {"k": [1, 15]}}}
    return compare(table, ["lda", "knn", "nb"], out=folder, pdf=False, **keys), text_of(folder)


def curve(result, label, kind):
    return result.curves.query(f"classifier == '{label}' and curve == '{kind}'").set_index("x")


@pytest.mark.slow
def test_learning_closes_the_gap_and_ends_at_the_cross_validated_error(curved):
    (result, text), learning = curved, curve(curved[0], "nb", "learning")
    gap = learning.error - learning.apparent
    assert gap.iloc[0] > 2 * gap.iloc[-1] > 0
    assert learning.error.iloc[-1] == pytest.approx(errors(result).loc["nb", "kfold"])
    assert "A point is missing where a fit failed, for lda" in text


def test_selection_finds_the_one_telling_predictor_and_components_do_not(curved):
    result, text = curved
    features, components = (curve(result, "knn", kind).error for kind in ("features", "components"))
    assert features[1] < min(features[13], components[1]) - 0.1
    assert "include x1 in 3" in text
    assert curve(result, "lda", "components").error[13] == pytest.approx(
        errors(result).kfold["lda"]
    )


def test_paths_and_rejection(curved):
    result, text = curved
    assert curve(result, "knn", "regularization").apparent.to_dict() == {
        1: 0,
        15: pytest.approx(0.3, abs=0.1),
    }
    assert curve(result, "lda", "regularization").along.iloc[0] == "shrinkage"
    assert "No path is known for nb" in text
    rejecting = curve(result, "lda", "rejection by ambiguity").error
    assert rejecting[0] == pytest.approx(errors(result).kfold["lda"])
    assert rejecting[0.5] < rejecting[0] - 0.05


def test_rejection_by_distance_finds_rows_from_elsewhere():
    test = blobs(100, "ab", gap=8, seed=1)
    test.loc[:19, ["x1", "x2"]] = np.column_stack([8 * (test.y[:20] == "a"), np.full(20, 9)])
    result = compare(blobs(100, "ab", gap=8), test_file=test, curves="rejection")
    assert_allclose(
        curve(result, "lda", "rejection by distance").error[[0, 0.2]], [0.2, 0], atol=1e-9
    )


def test_the_dissimilarity_representation_serves_any_classifier():
    table = blobs(300, "ab", 2, gap=0)
    table["y"] = np.where(np.hypot(table.x1, table.x2) > 1.18, "ring", "middle")
    own = {"lda": "lda", "few": {"class": "logistic", "dissimilarity": 12}}
    found = errors(compare(table, own, dissimilarity=True, folds=3)).kfold
    assert found.index.tolist() == ["few", "lda", "lda+dissimilarity"]
    assert found.drop("lda").max() < 0.15 < 0.35 < found["lda"]


@pytest.mark.slow
def test_influence_on_the_simulated_population(example):
    result = spdoe.compare(example("influence"), classifiers="lda", jobs=1)
    found = result.influence.query("classifier == 'lda'").set_index("predictor")
    sides = found.loc[["V1", "V2", "V3"], ["low", "high"]].to_numpy().tolist()
    assert sides == [["G2", "G3"], ["G3", "G1"], ["G1", "G2"]]
    assert set(found.index[:3]) == {"V1", "V2", "V3"}
    assert set(found.index[~found.telling]) == {"V10", "V11", "V12"}


@pytest.mark.slow
def test_the_chi_squared_rule_has_its_theoretical_rate(example):
    study = example("chi-squared", data={"simulate": "chi-squared", "test_size": 6000})
    bayes = spdoe.compare(study, classifiers="qda", jobs=1).measures.query("classifier == 'bayes'")
    x = np.linspace(0, 100, 100_001)
    exact = np.trapezoid(stats.chi2.pdf(x[:, None], [2, 9, 29]).max(axis=1), x) / 3
    assert bayes.CR_low.iloc[0] < exact < bayes.CR_high.iloc[0]


@pytest.mark.slow
def test_the_chi_squared_example_shows_what_scaling_is_for(cli, tmp_path, pdf_pages):
    assert "spdoe compare chi-squared.yaml" in cli("init", "chi-squared").stdout
    assert cli("compare", "chi-squared.yaml", "--jobs", 1).exit_code == 0
    folder = tmp_path / "reports" / "chi-squared"
    nn = pd.read_csv(folder / "measures.csv").query("classifier == 'nn'").set_index("scaling").AS
    assert nn["none"] < 0.4 < 0.6 < nn["beta"]
    assert "Only 27 rows are tested" in pdf_pages(folder / "report.pdf")[0]


@pytest.mark.slow
def test_the_reports_study_repeats_the_options(cli, save, tmp_path):
    blobs().assign(x4=1.0 * (np.arange(120) % 3)).to_csv("t.csv", index=False)
    words = (
        "--classifiers",
        "nb,Logistic",
        "--classifiers",
        "qda",
        "--test-size",
        0.5,
        "--seed",
        3,
        "--dissimilarity",
    )
    done = cli("compare", "t.csv", "--target", "y", *words, "--no-pdf", "--jobs", 1)
    assert (done.exit_code, "qda failed, so it is not ranked" in done.stderr) == (0, True)
    first = spdoe.load(tmp_path / "reports" / "t")
    assert set(first.pairs.query("measure == 'CR'").test) == {"McNemar"}
    assert first.measures.query("classifier == 'qda'").CR.isna().all()
    with pytest.warns(spdoe.SpdoeWarning, match="gives the class away"):
        again = spdoe.compare(save(first._summary.result.study.text), jobs=2)
    assert_frame_equal(again.measures, first.measures)


def test_an_interrupted_comparison_is_reported_and_goes_on(cli, tmp_path):
    table, keys = blobs(), {"target": "y", "classifiers": "lda", "folds": 4, "repeats": 2}

    def stop(done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call("compare", table, **keys, out=tmp_path).run(stop)
    assert "unfinished: 5 of 12 fits" in cli("report", tmp_path, "--no-pdf").stdout
    calls = []
    resumed = call("compare", table, **keys, out=tmp_path).run(lambda *call: calls.append(call))
    assert (calls[0], calls[-1]) == ((5, 12), (12, 12))
    assert_frame_equal(resumed.measures, compare(table, folds=4, repeats=2).measures)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"resampling": "leave-one-out"}, "list loo under estimates"),
        ({"curves": "lerning"}, "Did you mean 'learning'"),
        ({"fold": 3}, "Did you mean 'folds'"),
        ({"folds": 120}, "less than or equal to 20"),
        ({"repeats": 10**7}, "limit of 10,000,000"),
        ({"influence": "x9"}, "unknown numeric predictor 'x9'"),
        ({"test_file": blobs(seed=1), "repeats": 2}, "one holdout"),
        ({"regularize": {"lda": {"shrinkage": [0, 1]}}}, "among the curves"),
        ({"curves": "all", "regularize": {"lda": {"shrinkage": [0, 2]}}}, "from 0 to 1"),
        ({"fixed": {"train_size": 9}}, "sets up the simulator"),
    ],
)
def test_mistakes_are_named_before_any_work(keys, words, tmp_path):
    with pytest.raises(spdoe.InputError, match=words):
        compare(blobs(), out=tmp_path / "out", **keys)
    assert not (tmp_path / "out").exists()


def test_a_second_holdout_does_not_blow_up_the_interval():
    one, two = (compare(blobs(), resampling="holdout", repeats=r).measures.iloc[0] for r in (1, 2))
    assert two.CR_high - two.CR_low < 1.5 * (one.CR_high - one.CR_low)
