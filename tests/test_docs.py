import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import spdoe
from spdoe.estimators.registry import BUILT_IN
from spdoe.simulate.settings import Settings
from spdoe.studies.design_types import DESIGN_TYPES
from spdoe.studies.screen.prepare import prepare
from tests.helpers import blobs, predictions

DOCS = Path(__file__).parent.parent / "docs"


def snippets(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "code",
    [
        code
        for page in ("python", "tuning", "comparing", "experiments", "sequences")
        for code in snippets(f"{page}.md", "python")
    ],
    ids=lambda code: len(code),
)
def test_the_python_snippets_run(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out


def test_the_first_study_file_is_valid(save):
    assert prepare(save(snippets("study-file.md", "yaml")[0]))[0].plan.runs


def test_every_setting_design_and_classifier_has_its_row():
    page = (DOCS / "study-file.md").read_text("utf-8")
    names = [*Settings.model_fields, *DESIGN_TYPES, *BUILT_IN]
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_the_tuning_study_runs(save):
    result = spdoe.tune(save(snippets("tuning.md", "yaml")[0]), jobs=1)
    assert result.evaluations.status.tolist() == ["ok"] * 25


def test_the_comparison_runs(save):
    result = spdoe.compare(save(snippets("comparing.md", "yaml")[0]), jobs=1, bootstraps=2)
    assert set(result.measures.status) == {"ok"}


def test_the_plan_files_and_their_additions_run(save, designs, tmp_path):
    assert len(spdoe.plan(save(snippets("plan-file.md", "yaml")[0])).runs) == 30
    confirm, augment = snippets("experiments.md", "yaml")
    plan = save((designs / "process.yaml").read_text("utf-8") + confirm)
    assert "yield is inside" in repr(spdoe.analyze(plan, designs / "process.csv"))
    shutil.copy(designs / "process-screening.csv", tmp_path)
    plan = save((designs / "process-screening.yaml").read_text("utf-8") + augment)
    assert len(spdoe.plan(plan).runs) == 40


@pytest.mark.parametrize(
    "page", [path.name for path in sorted(DOCS.glob("*.md")) if snippets(path.name, "sh")]
)
def test_the_commands_run(page, cli, tmp_path, monkeypatch):
    """Each runs as written, but on one core, without its report, and with few replicates."""
    table = blobs(60, "ab").rename(columns={"y": "diagnosis"}).assign(patient=np.arange(60) // 3)
    table.to_csv("patients.csv", index=False)
    for seed, name in enumerate(("forest.csv", "network.csv")):
        predictions(seed=seed).rename(columns={"y": "diagnosis"}).to_csv(name, index=False)
    for code in snippets(page, "python")[:1] if page == "tutorial.md" else ():
        exec(code, {})
    monkeypatch.setattr("spdoe.studies.screen.forecast._PATIENCE", 1)
    for line in re.split(r"\n| && ", "".join(snippets(page, "sh")).strip()):
        program, command, *words = shlex.split(line, comments=True)
        words += {"init": [], "report": ["--no-report"]}.get(command, ["--no-report", "--jobs", 1])
        words += ["--replicates", 1] * (command == "screen")
        assert (program, cli(command, *words).exit_code) == ("spdoe", 0), line


def test_links_between_pages_lead_to_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings)}

    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        for name, anchor in re.findall(r"\]\(([\w/-]+\.md|)#?([\w-]*)\)", page.read_text("utf-8")):
            assert anchor in anchors(page.parent / (name or page.name)), (page.name, name, anchor)
