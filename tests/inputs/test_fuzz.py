"""Whatever is done to a study file or a table, the answer is a result or an InputError.

FUZZ=3000 runs so many examples of each.
"""

import os
import warnings
from contextlib import suppress
from copy import deepcopy
from functools import partial
from io import BytesIO

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import spdoe
from spdoe import InputError
from spdoe.inputs.document import as_yaml
from spdoe.inputs.schema import Block
from tests.conftest import ROOT
from tests.helpers import CYCLE, blobs, cycles, predictions, prepared, table_study

fuzzed = settings(
    max_examples=int(os.environ.get("FUZZ", 10)), suppress_health_check=list(HealthCheck)
)
SHEET = ROOT / "designs/process.csv"
READERS = {
    "pb7": partial(prepared, "screen"),
    "ccd-size-deflection": partial(prepared, "screen"),
    "wine-faults": partial(prepared, "screen"),
    "svm-ccd": partial(prepared, "tune"),
    "iris": partial(prepared, "compare"),
    "process-screening": partial(prepared, "design"),
    "process": lambda path: spdoe.analyze(path, SHEET),
    "cycles": partial(prepared, "dynamic"),
}
SCALARS = st.sampled_from(
    [None, True, 0, 1, -1, 2, 3, 7, 0.5, -0.5, 1e-300, 1e300, 10**30, float("nan"), float("inf"),
     "", " ", "x", "all", "none", "log", "full", "optimal", "A:B", "1,5", "\0", "ä", "a.b"]
)  # fmt: skip
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=2),
    max_leaves=4,
)
SCRAPS = st.sampled_from(
    [bytes([c]) for c in b",;\t\n\r\"':-[]{}&*!|>#%. 0e\0\xff"]
    + [
        b"",
        b"1e999",
        b"nan",
        b"\xef\xbb\xbf",
        b"<<: ",
        b"!!set ",
        b"? ",
        b"9" * 400,
        b"\n\n",
        b"--- ",
    ]
)


def spoilt(data, content):
    for _ in range(data.draw(st.integers(1, 4))):
        at, cut = (
            data.draw(st.integers(0, len(content))),
            data.draw(st.sampled_from([0, 0, 1, 3, 20, 10**6])),
        )
        content = content[:at] + data.draw(SCRAPS) + content[at + cut :]
    return content


def places(node):
    for key in (
        node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    ):
        yield node, key
        yield from places(node[key])


def keys_beside(node, block=Block):
    """Return the keys of every kind of block that has all of these."""
    own = {field.alias or name for name, field in block.model_fields.items()}
    others = (key for kind in block.__subclasses__() for key in keys_beside(node, kind))
    return sorted({*others, *(own if own >= node.keys() else ())})


def survives(read, path):
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        read(path)


@pytest.mark.slow
@pytest.mark.parametrize("name", READERS)
@fuzzed
@given(data=st.data())
def test_a_study_file_with_strange_values(name, example, save, data):
    study = deepcopy(example(name))
    for _ in range(data.draw(st.integers(1, 2))):
        found = list(places(study))
        node, key = found[data.draw(st.integers(0, len(found) - 1))]
        if isinstance(node, dict) and data.draw(st.booleans()):
            key = data.draw(st.sampled_from(keys_beside(node) or [key]))
        node[key] = data.draw(SCALARS | VALUES)
    survives(READERS[name], save(as_yaml(study)))


@pytest.mark.parametrize("name", ["pb7", "process", "cycles"])
@fuzzed
@given(data=st.data())
def test_a_study_file_with_strange_bytes(name, example, tmp_path, data):
    (tmp_path / "s.yaml").write_bytes(spoilt(data, as_yaml(example(name)).encode()))
    survives(READERS[name], tmp_path / "s.yaml")


def workbook(table):
    table.to_excel(buffer := BytesIO(), index=False)
    return buffer.getvalue()


def series():
    table = spdoe.simulate_series(cycles(stay=0.3)).round(2)
    return table.assign(time=[f"{1 + t % 28}.{1 + t // 28}.2024" for t in table.time])


TABLES = {
    "screen.csv": (
        lambda: blobs(15).round(2).to_csv(index=False).encode(),
        lambda p: prepared("screen", table_study(p)),
    ),
    "screen.xlsx": (lambda: workbook(blobs(15)), lambda p: prepared("screen", table_study(p))),
    "score.csv": (
        lambda: predictions(12).to_csv(index=False, sep=";", decimal=",").encode(),
        lambda p: prepared("score", p, "y"),
    ),
    "analyze.csv": (SHEET.read_bytes, lambda p: spdoe.analyze(ROOT / "designs/process.yaml", p)),
    "dynamic.csv": (
        lambda: series().to_csv(index=False).encode(),
        lambda p: prepared(
            "dynamic", {"data": {"file": p, "target": "state", "time": "time"}, "cycle": CYCLE}
        ),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_a_table_with_strange_bytes(name, tmp_path):
    content, read, path = TABLES[name][0](), TABLES[name][1], tmp_path / name
    path.write_bytes(content)
    assert read(path)

    @fuzzed
    @given(st.data())
    def check(data):
        path.write_bytes(spoilt(data, content))
        survives(read, path)

    check()
