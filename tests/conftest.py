import gc
import sys
from functools import cache
from pathlib import Path

import pytest
import typer.testing
from hypothesis import settings
from pypdf import PdfReader
from typer.testing import CliRunner

from spdoe.cli import app
from spdoe.execution import child, worker
from spdoe.inputs.document import as_yaml, read_document
from spdoe.plots.files import Files, rendered
from spdoe.plots.style import drawn
from spdoe.report import render
from tests.workers import Preloaded

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
BLANK_SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the garbage collector the many objects of the libraries and the collected tests."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_sessionfinish():
    worker.dismiss()


def built(draws, formats, **options):
    """Build the figures of an HTML report, but leave out their layout, which takes most time."""
    if list(formats) != ["svg"]:
        return rendered(draws, formats, **options)
    for draw in draws:
        with drawn(draw):
            pass
    return Files([BLANK_SVG] * len(draws), b"")


@pytest.fixture(autouse=True, scope="session")
def shortcuts():
    """Save time in all tests and in the fixtures that they share."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            patch.setattr(worker, "spawned", Preloaded)
        patch.setattr(render, "rendered", built)
        patch.setattr(render, "waiting", lambda: 0)
        patch.setattr(typer.testing, "_get_command", cache(typer.main.get_command))
        yield


@pytest.fixture(autouse=True)
def marked_exceptions(request, monkeypatch):
    """Undo the shortcuts that a test's marks name."""
    if request.node.get_closest_marker("new_interpreters"):
        worker.dismiss()
        monkeypatch.setattr(worker, "spawned", child.spawned)
    if request.node.get_closest_marker("draws"):
        monkeypatch.setattr(render, "rendered", rendered)
        monkeypatch.setattr(render, "waiting", worker.waiting)


@pytest.fixture
def unscaled(monkeypatch):
    """Skip beta scaling in a screening with one job, for a test that reads no scaled measure."""
    monkeypatch.setattr("spdoe.commands.screen.fit.THESIS", ("CR",))
    monkeypatch.setattr("spdoe.commands.screen.fit.SCALED_SCORES", ())


@pytest.fixture(scope="session")
def shared():
    """Other people's data and answers, which are kept beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference folder ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def designs():
    return ROOT / "designs"


@pytest.fixture
def small():
    """A study that takes a moment."""
    return {
        "seed": 1,
        "replicates": 3,
        "data": {"simulate": "garczarek", "test_size": 150},
        "design": {"type": "full"},
        "factors": {"train_size": [150, 45], "dependence": ["none", "sum-of-others"]},
        "classifiers": ["lda", "nb"],
    }


@pytest.fixture
def unchecked(monkeypatch):
    """Reuse stored fits without making any again, for a test that counts the fits."""
    monkeypatch.setenv("SPDOE_TRUST_STORE", "1")


@pytest.fixture
def save(tmp_path):
    """Write a study, given as text or as a dict, and return its path."""

    def write(study, name="study.yaml"):
        path = tmp_path / name
        path.write_text(study if isinstance(study, str) else as_yaml(study), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def example(designs):
    """Read a shipped example, with some keys replaced."""
    return lambda name, **changes: read_document(designs / f"{name}.yaml").data | changes


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def pdf_pages():
    """Return a PDF's pages as text."""
    try:
        import weasyprint  # noqa: F401
    except OSError:
        pytest.skip("the PDF needs the Pango library")
    return lambda path: [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]
