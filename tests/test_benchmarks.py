"""The benchmarks take too long to run here. `make lint` checks the names in their functions."""

import subprocess
import sys

import pytest

from tests.conftest import ROOT


@pytest.mark.slow
def test_every_benchmark_can_be_imported():
    """They are imported in another process, since some change spdoe or the filters of warnings."""
    paths = (path.relative_to(ROOT) for path in sorted(ROOT.glob("benchmarks/**/[!_]*.py")))
    modules = [".".join(path.with_suffix("").parts) for path in paths]
    assert "benchmarks.time_shares" in modules
    subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], cwd=ROOT, check=True)
