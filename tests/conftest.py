import gc
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from pypdf import PdfReader
from typer.testing import CliRunner

from spdoe.cli import app
from spdoe.execution import worker
from spdoe.inputs.document import as_yaml, read_document
from spdoe.plots.style import drawn, rendered
from spdoe.report import render
from tests.workers import Preloaded

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
BLANK_SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'


def pytest_collection_finish():
    """Spare the garbage collector the many objects of the libraries and the collected tests."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish():
    worker.dismiss()


@pytest.fixture(autouse=True)
def quick_workers(request, monkeypatch):
    if request.node.get_closest_marker("new_interpreters"):
        worker.dismiss()
    elif sys.platform == "linux":
        monkeypatch.setattr(worker, "spawned", Preloaded)


@pytest.fixture(autouse=True)
def undrawn_figures(request, monkeypatch):
    """Build the figures of an HTML report, but leave out their layout, which takes most time."""

    def built(draw, formats, **options):
        if list(formats) != ["svg"]:
            return rendered(draw, formats, **options)
        with drawn(draw, None):
            return [BLANK_SVG]

    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr(render, "rendered", built)
        monkeypatch.setattr(render, "waiting", lambda: 0)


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
