import csv
from unittest.mock import patch
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from spdoe import InputError
from spdoe.inputs.dataset import load_dataset
from spdoe.inputs.keys import Layout, TableBlock
from spdoe.inputs.table import Table, numbers, sample

CLEAN = """\
Größe,weight,site,kind
1.5,1200.25,north,None
-0.25,980,south,NA
2.125,,north,01
3,1500.5,"east, far",None
0.001,1010,south,01
"""
ROWS = list(csv.reader(CLEAN.splitlines()))
GERMAN = "\r\n".join(";".join(cell.replace(".", ",") for cell in row) for row in ROWS)


@pytest.fixture
def load(tmp_path):
    def loaded(content, target="kind", name="t.csv", **keys):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(TableBlock(file=name, target=target, **keys), tmp_path)

    return loaded


def test_the_clean_file(load):
    data = load(CLEAN)
    assert data.classes == ("01", "NA", "None")
    assert data.y.tolist() == [2, 1, 0, 2, 0]
    assert data.X[:, 0].tolist() == [1.5, -0.25, 2.125, 3, 0.001]
    assert np.isnan(data.X[2, 1])
    assert data.categories == {2: ("east, far", "north", "south")}
    assert "'weight' (1)" in " ".join(data.facts.notes)


SAVED = {
    "German Excel": GERMAN.encode("cp1252"),
    "thousands": GERMAN.replace("1200,25", "1.200,25").replace("1010", "1.010"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Unicode text": "\r\n".join("\t".join(row) for row in ROWS).encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "hint": "sep=;\r\n" + GERMAN,
    "title": "Measurements, May\n\n" + CLEAN,
    "padded title": "Measurements;;;\r\nby kind;;;\r\n;;;\r\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "spaces": CLEAN.replace(",n", " ,  n").replace(",k", ", k").replace("\n", " \n"),
    "letter case": CLEAN.replace("kind", "KIND"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "all quoted": "\n".join(",".join(f'"{c}"' for c in row) for row in ROWS),
    "quoted decimal commas": "\n".join(",".join(f'"{c}"' for c in r) for r in ROWS).replace(
        ".", ","
    ),
    "NA for missing": CLEAN.replace(",,", ",NA,"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_is_the_clean_one(load, name):
    assert load(SAVED[name]).digest == load(CLEAN).digest


def test_a_workbook_and_a_frame_are_the_clean_file(load, tmp_path):
    expected = load(CLEAN).digest
    frame = pd.read_csv(
        tmp_path / "t.csv", dtype={"kind": str}, keep_default_na=False, na_values=[""]
    )
    assert load_dataset(TableBlock(frame=frame, target="kind"), tmp_path).digest == expected

    book = Workbook()
    book.active.append(["Notes", "on the data"])
    sheet = book.create_sheet("Data")
    for row in (["A title"], [], list(frame), *frame.replace(np.nan, None).values.tolist()):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    data = load(None, name="t.xlsx")
    assert data.digest == expected
    assert "the sheet is “Data”; the header is row 3" in data.facts.notes[0]


@given(
    st.lists(st.floats(-1e9, 1e9).filter(lambda x: x % 1), min_size=2, max_size=9, unique=True),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, numbers, marks):
    separator, decimal = marks
    folder = tmp_path_factory.mktemp("numbers")
    lines = [
        f"{x:.17e}{separator}{'ab'[i % 2]}".replace(".", decimal) for i, x in enumerate(numbers)
    ]
    (folder / "t.csv").write_text("\n".join([f"x{separator}y", *lines]))
    assert load_dataset(TableBlock(file="t.csv", target="y"), folder).X[:, 0].tolist() == numbers


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("980", "98O"), "row 3, column 'weight': '98O' is not a number"),
        ("A title\n\n" + CLEAN.replace("980", "?!"), "row 5, column 'weight'"),
        (CLEAN.replace("980", "-inf"), "row 3, column 'weight': '-inf' is infinite"),
        (CLEAN.replace("980", "1e999"), "infinite"),
        (GERMAN.replace("-0,25", "-0.25"), "row 3, column 'Größe'.*decimal comma"),
        ("x;kind\n1,200;a\n2,500;b\n", "ambiguous.*Set decimal"),
        (CLEAN.replace("980,", ""), "row 3 is ragged"),
        (CLEAN.replace("980,", "980,5,"), "row 3 is ragged"),
        (CLEAN.replace('far"', "far"), "row 5 opens a quote"),
        (CLEAN.replace("site", "weight"), "duplicate header: columns 2 and 3"),
        (CLEAN.replace("kind", "kinds"), "Did you mean 'kinds'"),
        (CLEAN.replace("site", "Kind").replace("kind", "KIND"), "could be 'Kind' or 'KIND'"),
        ("", "empty"),
        ("x,kind\n", "no rows"),
        ("x kind\n1 a\n2 b", "only one column"),
        ("x,kind\n1,a\n2,a\n", "only one class"),
        ("x,kind\n1,a\n1,b\n", "no predictor is left.*constant"),
        ("x,kind\n" + "".join(f"{i % 7},{i / 7}\n" for i in range(50)), "continuous"),
        ("x,kind\n" + "".join(f"{i % 7},c{i}\n" for i in range(1001)), "limit is 1,000"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_a_bad_table_names_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_the_user_overrides_what_is_detected(load):
    assert load("x;kind\n1,200;a\n2,500;b\n", decimal="comma").X.ravel().tolist() == [1.2, 2.5]
    assert load("x kind\n1 a\n2 b", separator="space").names == ("x",)
    odd = CLEAN.replace("980", "lost")
    assert np.isnan(load(odd, na_values="lost").X[1, 1])
    assert "lost" in load(odd, categorical="WEIGHT").categories[1]
    assert load(odd, drop=["weight"]).names == load(odd, predictors=["größe", "site"]).names


def test_useless_columns_and_ids_are_dropped(load):
    lines = [f"{i},P{i},7,,{i % 28 + 1}.05.2020,{i % 5 / 3},{i % 12}" for i in range(60)]
    data = load("\n".join(["id,name,same,nothing,day,x,kind", *lines]))
    assert [column.role.removeprefix("dropped as ") for column in data.facts.columns] == [
        "ID-like", "ID-like", "constant", "empty", "a date", "number", "target, 12 classes",
    ]  # fmt: skip
    assert "Dropped as ID-like: 'id', 'name'. To keep one" in data.facts.notes[0]
    assert data.classes == tuple(map(str, range(12)))


def test_a_test_file_is_matched_by_column_name(load, tmp_path):
    (tmp_path / "test.csv").write_text("KIND;site;Weight;größe\nNA;west;1,5;2\nnew;north;3;4\n")
    data = load(CLEAN, test_file="test.csv")
    assert data.X[-2:, :2].tolist() == [[2, 1.5], [4, 3]]
    assert [data.classes[c] for c in data.y[-2:]] == ["NA", "new"]
    assert "Only the test file has the class 'new'" in " ".join(data.facts.warnings)


def test_a_table_past_the_limit_is_refused_unread(load, tmp_path, monkeypatch):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(sample.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 2 GB"):
        load(None)
    monkeypatch.setattr(sample, "MAX_BYTES", 10_000)
    with ZipFile(tmp_path / "t.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 20_000)
    with pytest.raises(InputError, match="unpacked"):
        load(None, name="t.xlsx")


_CELLS = [
    "1",
    "-2.5",
    "1.234",
    "3e2",
    "1E-3",
    ".5",
    "7.",
    "+4",
    "",
    "NA",
    "nan",
    "-nan",
    "1e999",
    "e",
    "1,5",
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.sampled_from(_CELLS)] * 2), min_size=1, max_size=3),
    st.sampled_from([None, "point", "comma"]),
)
def test_the_quick_way_to_read_numbers_agrees_with_the_careful_one(rows, decimal):
    def read():
        try:
            found, commas = numbers.read_numbers(table, "ab")
        except InputError as error:
            return str(error)
        return {name: values.tobytes() for name, values in found.items()}, commas

    columns = dict(zip("ab", np.array(rows, dtype=object).T, strict=True))
    layout = Layout(separator=";", **({"decimal": decimal} if decimal else {}))
    table = Table("t", columns, np.arange(len(rows)), layout)
    with patch.object(numbers, "_plain_numbers", return_value=None):
        careful = read()
    assert read() == careful
