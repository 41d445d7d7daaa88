"""Each page is followed from top to bottom, as a reader would."""

import json
import re
import shlex
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

import spdoe
from spdoe.estimators.registry import BUILT_IN
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.evaluation.measures import MEASURES
from spdoe.evaluation.populations import POPULATIONS
from spdoe.evaluation.remedies import REMEDIES
from spdoe.evaluation.sources import Simulated
from spdoe.execution.child import kill_tree
from spdoe.inputs.document import as_yaml, from_yaml
from spdoe.studies.design_block import DESIGN_TYPES
from tests.helpers import blobs, predictions

DOCS = Path(__file__).parent.parent / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]
LESS_WORK = {
    "screen": ["--replicates", 1],
    "compare": ["--repeats", 1, "--folds", 3],
    "stress": ["--faults", "scale"],
    "tune": ["--evaluations", 10],
}


def blocks(page):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language != "text"]


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blobs(60, "ab").to_csv("data.csv", index=False)
    table = blobs(60, "ab").rename(columns={"y": "diagnosis"}).assign(patient=np.arange(60) // 3)
    table.to_csv("patients.csv", index=False)
    bags = table.sort_values("diagnosis").assign(patient=np.arange(60) // 3)
    bags.to_csv("bags.csv", index=False)
    for seed, name in enumerate(("forest.csv", "network.csv")):
        predictions(seed=seed).rename(columns={"y": "diagnosis"}).to_csv(name, index=False)
    means = {"idle": [0, 0], "heating": [2, 0], "running": [2, 2], "cooling": [0, 2]}
    series = spdoe.simulate_series({"cycle": list(means), "simulate": {"means": means}})
    series = series.drop(columns="sequence").rename(columns={"time": "timestamp"})
    series.to_csv("machine.csv", index=False)


@pytest.fixture
def shell(cli, monkeypatch):
    """Run a line with fewer fits, on one core, without a report, and a cluster on loopback."""

    def run(line):
        line = line.replace("HOST", "127.0.0.1").replace("8786", str(port))
        program, command, *words = shlex.split(line, comments=True)
        if program == "dask":
            pytest.importorskip("distributed")
            private = [
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            private += ["--no-nanny", "--nthreads", "1"] * (command == "worker")
            servers.append(
                subprocess.Popen([sys.executable, "-m", "dask", command, *words, *private])
            )
        elif program == "spdoe":
            words += {"init": [], "report": ["--no-report"]}.get(
                command, ["--no-report", "--jobs", 1]
            )
            outcome = cli(command, *words, *LESS_WORK.get(command, []))
            assert outcome.exit_code == 0, (line, outcome.stderr)
        else:
            assert program in ("make", "pip"), line  # .ci/run sees to these

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port, servers = free.getsockname()[1], []
    monkeypatch.setattr("spdoe.execution.forecast.TRIAL_SECONDS", 1)
    monkeypatch.setattr("spdoe.execution.cluster._SECONDS_TO_CONNECT", 60)
    yield run
    for server in servers:
        kill_tree(server.pid)
        server.wait()


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_every_command_and_snippet_runs(page, readers_files, shell):
    """A block that opens with "# name" is that file, and one with "# in name" sets keys in it."""
    unused = set()
    for language, code in blocks(page):
        if code.startswith("# serve.py"):
            continue  # it needs a service, and has its own test
        if named := re.match(r"# (in )?([\w-]+\.(yaml|py))", code):
            path = Path(named[2])
            if named[1]:
                code = as_yaml(from_yaml(path.read_text("utf-8")) | from_yaml(code))
            path.write_text(code, "utf-8")
            unused.add(path.name)
        elif language == "python":
            exec(code, {})
        else:
            assert language == "sh", code
            for line in code.splitlines():
                shell(line)
        unused = {name for name in unused if name not in code or (named and name == named[2])}
    assert not unused


@pytest.mark.slow
def test_the_function_that_calls_a_service_works(cli):
    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            risks = [float(row["x1"] > 1) for row in rows]  # a gap raises an error
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"probabilities": risks}).encode())

    (code,) = (code for _, code in blocks(DOCS / "models.md") if code.startswith("# serve.py"))
    blobs(200, ("no", "yes")).to_csv("holdout.csv", index=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        Path("serve.py").write_text(code.replace("8000", str(server.server_port)))
        words = "serve.py:score holdout.csv --target y --faults blank,shuffle --no-report --jobs 1"
        outcome = cli("stress", *words.split(), "--time-limit", 60)
        server.shutdown()
    assert "The model gives no answer on missing values in x1." in " ".join(outcome.stdout.split())


def test_every_setting_design_and_classifier_has_its_row():
    pages = ("screening.md", "populations.md", "designs.md")
    page = "".join((DOCS / name).read_text("utf-8") for name in pages)
    settings = [name for kind in POPULATIONS.values() for name in Simulated(kind(), 6).settings]
    names = [*settings, *DESIGN_TYPES, *BUILT_IN]
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_every_kind_of_fault_has_its_row():
    page = (DOCS / "faults.md").read_text("utf-8")
    assert [name for name in KINDS if f"| `{name}` |" not in page] == []


def test_every_remedy_has_its_row():
    page = (DOCS / "faults.md").read_text("utf-8")
    assert [name for name in REMEDIES if f"| `{name}` |" not in page] == []


def test_every_measure_has_its_row():
    rows = re.findall(r"^\| [^|]*", (DOCS / "measures.md").read_text("utf-8"), re.MULTILINE)
    assert [name for name in MEASURES if f"`{name}`" not in " ".join(rows)] == []


def test_links_lead_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}

    for page in [*PAGES, DOCS.parent / "CHANGELOG.md"]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / (name or page.name)
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)
