"""Parquet folders and indexes, and samples that are read in pieces."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import spdoe
from spdoe.inputs import text
from spdoe.inputs.dataset import load_dataset, read_tables, readings_of
from spdoe.inputs.keys import Layout, TableBlock
from spdoe.inputs.table import Sample, delimited, read_table, sample
from spdoe.inputs.table import frame as typed
from tests.helpers import blobs

TABLE = blobs(3000).round(4).assign(g=np.arange(3000) // 5, note=["a", 'two\n"lines"', " c"] * 1000)


def drawn(source, size=200):
    block = TableBlock(file=source, target="Y")
    readings = readings_of(tables := read_tables(block, Path(), [], size, 3), block)
    columns = {name: readings.usual(name) for name in readings.labels}
    return pd.DataFrame(columns), tables[0].drawn_from


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "folder"])
def test_a_sample_has_the_same_rows_in_every_format(name, tmp_path, monkeypatch):
    monkeypatch.setattr(typed, "_CELLS_AT_ONCE", 1)
    path = tmp_path / name
    if name == "folder":
        path.mkdir()
        for n, part in TABLE.groupby(TABLE.index // 1000):
            part.to_parquet(path / f"part-{n}.parquet", index=False)
        (path / "_SUCCESS").touch()
    elif name.endswith("parquet"):
        TABLE.to_parquet(path, row_group_size=700)
    else:
        TABLE.to_csv(path, index=False)
    (found, counts), (expected, _) = drawn(path), drawn(TABLE)
    assert_frame_equal(found, expected)
    assert (len(found), counts) == (200, dict.fromkeys("abc", 1000))


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_of_an_untidy_file_is_that_of_its_rows(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_LINES_AT_ONCE", 7)
    rng = np.random.default_rng(seed)
    forms = ["{},a,p\n", "{}, b ,q\r\n", '{},a,"p,\nq"\n', "{},b,p,,\n", "\n{},a,q\n,,\n"]
    lines = [
        forms[k].format(n) for n, k in enumerate(rng.choice(5, 600, p=[0.86, 0.08, *[0.02] * 3]))
    ]
    (path := tmp_path / "t.csv").write_text("A title\n\nn,y,note\n" + "".join(lines), newline="")
    (found, counts), (whole, _) = drawn(path), drawn(path, None)
    kept = sample.Sample(200, 3, "y").positions(600)
    assert_frame_equal(found, whole.iloc[kept].reset_index(drop=True))
    assert (found.n.tolist(), sum(counts.values())) == (kept.tolist(), 600)
    path.write_text(path.read_text().replace("\n590,", "\n590,1,2,"))
    with pytest.raises(spdoe.InputError, match="is ragged"):
        drawn(path)


def test_a_sample_of_a_parquet_file_keeps_a_range_for_its_index(tmp_path):
    TABLE[600:].to_parquet(tmp_path / "t.parquet")
    (table,) = read_tables(TableBlock(file="t.parquet", target="y"), tmp_path, [], 200)
    assert_frame_equal(table.frame, TABLE.loc[table.frame.index])


def test_an_index_and_a_partition_are_columns(tmp_path):
    table = TABLE[:300].drop(columns="note")
    table.set_index("g").to_parquet(tmp_path / "index.parquet")
    table.to_parquet(tmp_path / "parts", partition_cols=["y"], index=False)
    keys = {"classifiers": "lda", "group": "g", "jobs": 1, "folds": 3, "repeats": 1}
    expected = spdoe.compare(table, "y", **keys).measures.CR[0]
    assert spdoe.compare(tmp_path / "index.parquet", "y", **keys).measures.CR[0] == expected
    for size in (None, 200):
        result = spdoe.compare(tmp_path / "parts", "y", sample=size, **keys)
        assert result.measures.CR[0] == pytest.approx(expected, abs=0.06)

    def names(**keys):
        return load_dataset(TableBlock(file="index.parquet", target="y", **keys), tmp_path).names

    assert (names(), names(predictors=["g", "x1"])) == (("x1", "x2", "x3"), ("x1", "g"))


@pytest.mark.slow
def test_a_sample_of_a_csv_file_does_not_hold_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_PIECE_BYTES", 1 << 14)
    monkeypatch.setattr(text, "_MOST_SAMPLED_BYTES", 1 << 14)
    line = ",".join(["0.123456789012345"] * 30)
    header = ",".join(f"x{j}" for j in range(30))
    (path := tmp_path / "t.csv").write_text(f"y,{header}\n" + f"a,{line}\nb,{line}\n" * 15_000)
    tracemalloc.start()
    drawn(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3


def test_a_late_character_decides_the_encoding(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_PIECE_BYTES", 101)
    for encoding in ("cp1252", "utf-8", "utf-16"):
        content = "x,y\n" + "1,a\n" * 200 + "2,é€\n" * 200
        (path := tmp_path / "t.csv").write_bytes(content.encode(encoding))
        assert text.read_text(path, 10**6, "1 MB") == content


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_large_sampled_file_is_utf8_unless_its_encoding_is_named(encoding, tmp_path, monkeypatch):
    def labels(written, **layout):
        (path := tmp_path / "t.csv").write_bytes(
            ("x,y\n" + "1,a\n" * 3000 + "2,é€\n" * 3000).encode(written)
        )
        return set(read_table(path, Layout(**layout), sample=Sample(50, 0, "y")).text("y"))

    assert labels(encoding) == {"a", "é€"}
    monkeypatch.setattr(text, "_MOST_SAMPLED_BYTES", 1000)
    assert labels("utf-8-sig") == labels(encoding, encoding=encoding) == {"a", "é€"}
    with pytest.raises(spdoe.InputError, match="Name its encoding"):
        labels(encoding)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_table_that_cannot_fit_is_refused_unless_its_sample_fits(name, tmp_path, monkeypatch):
    (TABLE.to_csv if name == "t.csv" else TABLE.to_parquet)(path := tmp_path / name, index=False)
    monkeypatch.setattr(sample, "memory_limit", lambda: 300_000)
    with pytest.raises(
        spdoe.InputError, match=r"past the limit of this machine's memory.*`sample`"
    ):
        drawn(path, None)
    with pytest.raises(spdoe.InputError, match="Lower `sample`"):
        drawn(path, 2900)
    assert len(drawn(path)[0]) == 200
