import builtins
import json
import re
from base64 import b64decode

import pandas as pd
import pytest

import spdoe
from spdoe.inputs.document import from_yaml
from tests.helpers import limits, text_of


@pytest.mark.slow
def test_page_one_of_pb7_and_the_furniture_of_the_pdf(example, tmp_path, pdf_pages):
    study = example("pb7", data={"simulate": "garczarek", "test_size": 300})
    given = {"tree": {"min_leaf": 10}, "nn": {"hidden": 2}, "svm": {"C": 1, "sigma2": 12}}
    study["classifiers"] = {
        name: {"class": name, "params": given.get(name, {})} for name in study["classifiers"]
    }
    result = spdoe.screen(study, out=tmp_path, replicates=5, jobs=1)
    pages = pdf_pages(tmp_path / "report.pdf")
    assert "heavy tails may really be the interaction of training rows and dependence" in pages[0]
    assert "fold_over: true" in pages[0]
    intervals = [re.search(r"interval: ([^)]*)", f["text"])[1] for f in result.summary["findings"]]
    assert sum(interval in pages[0] for interval in intervals) >= 5
    assert all(interval in pages[0] + pages[1] for interval in intervals)
    assert all(f"Page {i + 1} of {len(pages)}" in page for i, page in enumerate(pages))
    listed = int(re.search(r"The plan[ .]+(\d+)", pages[1])[1])
    assert re.search(r"\d\. The plan", pages[listed - 1])
    assert any("Classifier Term Effect on relative accuracy" in page for page in pages)

    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.{5})', html)
    )
    assert "replicates: 5" in html


@pytest.mark.slow
def test_the_finding_does_not_depend_on_which_level_is_low(small):
    small |= {"classifiers": ["nb"], "measures": ["rCR"]}
    turned = small | {"factors": {name: levels[::-1] for name, levels in small["factors"].items()}}
    first, second = (
        spdoe.screen(s, replicates=8, jobs=1).summary["findings"] for s in (small, turned)
    )
    assert first[0]["text"].split(").")[0] == second[0]["text"].split(").")[0]
    assert (first[0]["worse"], first[0]["significant"]) == ("sum-of-others", True)


def test_a_loss_is_hurt_by_rising(small):
    result = spdoe.screen(small | {"measures": ["brier"]}, jobs=1)
    finding = result.summary["findings"][1]
    assert (finding["worse"], finding["change"] > 0) == ("sum-of-others", True)


@pytest.mark.slow
@pytest.mark.usefixtures("unscaled")
def test_the_alias_warning_follows_the_data_and_not_the_names(small):
    factors = small["factors"] | {"tails": {"sets": "kurtosis", "levels": [3, 3.1]}}
    factors["train_size"] = [1000, 45]
    study = small | {"design": "plackett-burman", "factors": factors, "replicates": 12}
    study["measures"] = ["rCR"]
    found = limits(spdoe.screen(study | {"classifiers": ["nb", "qda"]}, jobs=1))
    assert (
        "heavy tails may really be the interaction of train_size and dependence." in found["alias"]
    )
    assert "4 more runs" in found["alias"]
    quiet = limits(spdoe.screen(study | {"classifiers": ["qda"]}, jobs=1))
    assert "alias" not in quiet
    assert "resolution" in quiet


@pytest.mark.slow
def test_an_interaction_left_out_of_the_model_is_named(small):
    small |= {"classifiers": ["nb"], "measures": ["rCR"]}
    small["factors"]["train_size"] = [1000, 45]
    result = spdoe.screen(small | {"analysis": {"model": "linear"}}, replicates=10, jobs=1)
    assert "leaves out the interaction of train_size and dependence" in limits(result)["omitted"]


@pytest.mark.slow
def test_the_advice_on_an_omitted_term_works(small):
    small |= {"classifiers": ["nb"], "measures": ["rCR"]}
    small["factors"]["train_size"] = [1000, 45]
    small |= {"replicates": 10, "analysis": {"model": ["train_size"]}}
    text = limits(spdoe.screen(small, jobs=1))["omitted"]
    assert "leaves out dependent predictors (dependence)" in text
    followed = spdoe.screen(small | from_yaml(re.search("“(.*)”", text)[1]), jobs=1)
    assert "dependence" in set(followed.effects.term)


def test_a_quadratic_that_swings_out_of_range_is_not_drawn(small, tmp_path):
    small |= {"factors": {"train_size": [45, 90, 5000]}, "classifiers": ["qda"]}
    assert "scale: log" in limits(spdoe.screen(small, out=tmp_path, pdf=False, jobs=1))["overshoot"]
    assert "Main effects." not in text_of(tmp_path)


@pytest.mark.slow
def test_a_beaten_reference_is_reported(small):
    small["measures"] = ["rCR"]
    fixed = {"skewness": 1.15, "kurtosis": 2.7, "deflected_rows": 0.4}
    result = spdoe.screen(
        small | {"fixed": fixed, "reference": "bayes-undeflected"}, replicates=20, jobs=1
    )
    beaten = (result.results.rCR > 1).sum()
    assert f"beaten in {beaten} of 160 fits" in limits(result)["beaten-reference"]
    assert "loses significantly to lda" in limits(result)["beaten-reference"]


@pytest.mark.slow
def test_failed_fits_stop_nothing_and_are_counted(small, tmp_path):
    small["factors"]["train_size"] = [150, 24]
    small["classifiers"] = {
        "lda": "lda",
        "qda": "qda",
        "none": {"class": "knn", "params": {"k": 999}},
    }
    result = spdoe.screen(small, out=tmp_path, pdf=False, jobs=1)
    failed = result.results.query("status == 'failed' and classifier == 'qda'")
    assert set(failed.train_size) == {24}
    assert failed.message.str.contains("shrinkage").all()
    assert result.effects.query("classifier != 'lda' and term == 'train_size'").effect.isna().all()
    assert "18 of 48 fits failed" in text_of(tmp_path)
    assert "qda failed in 6 fits, in every run with train_size = 24" in text_of(tmp_path)
    assert "NaN" not in (tmp_path / "summary.json").read_text()


def test_a_study_in_which_everything_fails_still_gets_its_report(small, tmp_path):
    small |= {"classifiers": ["qda"], "factors": {"train_size": [9, 12]}, "reference": "none"}
    spdoe.screen(small, out=tmp_path, pdf=False, jobs=1)
    assert "6 of 6 fits failed" in text_of(tmp_path)


@pytest.mark.slow
def test_a_quadratic_gets_contours_and_one_replicate_half_normal_plots(example, tmp_path):
    study = example("ccd-size-deflection", classifiers=["lda"], replicates=1)
    result = spdoe.screen(study, out=tmp_path, pdf=False, jobs=1)
    assert "Response contours." in text_of(tmp_path)
    assert "Half-normal plots." in text_of(tmp_path)
    assert "Lenth" in limits(result)["lenth"]


@pytest.mark.slow
@pytest.mark.draws
def test_users_text_stays_text(small, tmp_path):
    small |= {"title": "<script>x</script>", "classifiers": {"=1+1": "lda", r"$\oops$": "nb"}}
    small["factors"] = {"@<b>": {"sets": "train_size", "levels": [150, 45]}}
    spdoe.screen(small, out=tmp_path, pdf=False, jobs=1)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in html
    assert "<b>" not in html
    assert "<script>x</script>" in text_of(tmp_path)
    assert rb"$\oops$" in b64decode(re.search(r"base64,([^\"]+)", html)[1])
    table = pd.read_csv(tmp_path / "results.csv")
    assert ("'@<b>" in table, table.classifier[0]) == (True, "'=1+1")


@pytest.mark.slow
def test_without_pango_the_html_is_written_and_the_package_named(small, save, cli, monkeypatch):
    real = builtins.__import__

    def no_pango(name, *args, **kwargs):
        if name == "weasyprint":
            print("WeasyPrint could not import some external libraries.")  # noqa: T201
            raise OSError("cannot load library 'libpango-1.0-0'")
        return real(name, *args, **kwargs)

    monkeypatch.setattr(builtins, "__import__", no_pango)
    monkeypatch.setattr("spdoe.report.render.waiting", lambda: 0)  # workers have the real import
    path = save(small | {"classifiers": ["nb"], "measures": ["CR"]})
    outcome = cli("screen", path, "--jobs", 1, "--quiet")
    assert (outcome.exit_code, outcome.stdout) == (0, "")
    assert "install libpango-1.0-0" in outcome.stderr
    assert [file.name for file in path.parent.glob("reports/study/report.*")] == ["report.html"]


def test_a_result_shows_its_findings_and_writes_nothing_unasked(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = spdoe.screen(small, jobs=1)
    assert repr(result).splitlines()[1] == result.summary["findings"][1]["text"]
    assert "The study tested 2 classifiers" in result._repr_html_()
    assert json.loads(json.dumps(result.summary))["fits"] == {"planned": 36, "ok": 36, "failed": 0}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_report_left_from_another_run_is_removed(small, tmp_path):
    def left():
        return [(tmp_path / name).exists() for name in ("report.html", "methods.txt")]

    small |= {"classifiers": ["nb"], "measures": ["CR"], "factors": {"train_size": [150, 45]}}
    spdoe.screen(small, out=tmp_path, pdf=False, export=True, jobs=1)
    spdoe.screen(small, out=tmp_path, report=False, jobs=1)
    assert (left(), any(tmp_path.glob("figures/*"))) == ([True, True], True)
    with pytest.warns(spdoe.SpdoeWarning, match="Removed the export and report.html"):
        spdoe.screen(small, out=tmp_path, report=False, jobs=1, replicates=2)
    assert (left(), any(tmp_path.glob("figures/*"))) == ([False, False], False)


@pytest.mark.slow
def test_a_report_is_made_again_only_if_it_would_change(small, tmp_path):
    def made(study):
        spdoe.screen(study, out=tmp_path, jobs=1, pdf=False)
        return html.stat().st_mtime_ns

    html, study = tmp_path / "report.html", small | {"classifiers": ["nb"], "measures": ["CR"]}
    first = made(study)
    assert made(study) == first
    assert (renamed := made(study | {"title": "Another"})) != first
    html.unlink()
    assert made(study | {"title": "Another"}) != renamed
