"""The tables, checks and prose that the reports of all commands are built from."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from jinja2 import UndefinedError

from spdoe.report.blocks import Cell
from spdoe.report.checks import failed, run_checks, unfinished, warned
from spdoe.report.prose import prose
from spdoe.report.tables import Column, table, terminal

FRAME = pd.DataFrame(
    {
        "class": ["a", "b", "c"],
        "change": [0.1234, -0.02, np.nan],
        "ci_low": [0.1, -0.05, np.nan],
        "ci_high": [0.15, 0.01, np.nan],
        "p_adjusted": [1e-5, 0.4, np.nan],
        "significant": [True, False, False],
    }
)
COLUMNS = (
    Column.name("Class", "class"),
    Column.change("Change", "change").bold(),
    Column.interval(signed=True),
    Column.p(),
)


def test_a_table_formats_its_columns_and_shows_a_dash_for_a_missing_value():
    (made,) = table(FRAME, *COLUMNS, None)
    assert made.text_columns == 1
    assert [[cell.text for cell in row] for row in made.rows] == [
        ["a", "+0.123", "+0.100 to +0.150", "<0.001"],
        ["b", "−0.020", "−0.050 to +0.010", "0.400"],
        ["c", "–", "–", "–"],
    ]
    assert [row[1].style for row in made.rows] == ["strong", "", ""]


def test_a_table_says_where_the_rows_that_it_leaves_out_are():
    (made,) = table(FRAME, *COLUMNS, caption="Changes.", most=2, rest_in="effects.csv")
    assert (len(made.rows), made.caption) == (2, "Changes. effects.csv has 1 more.")
    assert table(FRAME[:0], *COLUMNS) == []


def test_the_rows_of_a_table_can_be_any_objects():
    row = SimpleNamespace(mean=SimpleNamespace(value=0.25), colour="#fee")
    column = Column.share("Share", "mean.value").shaded("colour").noted(lambda _: "of all")
    assert table([row], column)[0].rows == [[Cell("25%", "of all", background="#fee")]]


def test_the_terminal_aligns_text_left_and_numbers_right():
    assert list(terminal(table(FRAME[1:], *COLUMNS[:2]))) == [
        "  Class  Change",
        "  b      −0.020",
        "  c           –",
    ]


def test_checks_give_their_caveats_in_order():
    checks = lambda m: failed(m, "they are not ranked"), lambda _: warned({}), warned
    assert [(c.lead, c.text) for c in run_checks({"a": "x", "b": "y"}, checks)] == [
        ("a and b failed, so they are not ranked.", "a: “x”"),
        ("a and b gave a warning.", "a: “x”"),
    ]
    assert unfinished((3, 1200)).lead == "The study is unfinished: 3 of 1,200 fits are done."


def test_prose_keeps_a_users_text_as_it_is_and_needs_every_value():
    text = prose("several.methods", tables=["<b>{{ x }}", "c"], ranked=True, example="Done.")
    assert text.startswith("We ran the same study on 2 tables: <b>{{ x }} and c. The classifiers")
    with pytest.raises(UndefinedError):
        prose("several.methods", tables=["a"], ranked=True)
