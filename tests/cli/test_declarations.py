"""Each option is declared once, and works as a study key, a keyword and a flag."""

from inspect import signature

import pytest
from pandas.testing import assert_frame_equal

import spdoe
from scripts.generate import FILES, ROOT
from spdoe.command import command
from tests.helpers import blobs, table_study


@pytest.mark.slow
@pytest.mark.parametrize("path", FILES)
def test_the_generated_files_are_current(path):
    assert (ROOT / path).read_text(encoding="utf-8") == FILES[path](), "run `make generated`"


@pytest.mark.parametrize(("function", "name"), spdoe._COMMANDS.items())
def test_every_key_is_a_documented_keyword_and_every_flag_is_in_the_help(function, name, cli):
    function, shown = getattr(spdoe, function), cli(name, "--help").output
    for option in command(name).keys.values():
        assert option.name in signature(function).parameters
        assert f"\n{option.name}\n" in function.__doc__
        assert (f"  --{option.name.replace('_', '-')} " in shown) == (option.flag is not None)


def test_a_key_a_keyword_and_a_flag_give_the_same_study(cli, save, tmp_path):
    (tmp_path / "studies").mkdir()
    blobs(300).to_csv(tmp_path / "studies" / "rows.csv", index=False)
    blobs(90, seed=1).to_csv(tmp_path / "later.csv", index=False)
    plain = table_study("rows.csv", sample=150)
    data = plain["data"] | {"drop": "x3", "test_file": "../later.csv"}
    in_file = spdoe.screen(save(plain | {"sample": 200, "data": data}, "studies/keys.yaml"), jobs=1)
    path = save(plain, "studies/plain.yaml")
    as_keywords = spdoe.screen(path, sample=200, drop="x3", test_file="later.csv", jobs=1)
    flags = "--sample", 200, "--drop", "x3", "--test-file", "later.csv", "--jobs", 1, "--no-report"
    assert cli("screen", path, *flags).exit_code == 0
    assert in_file.results.train_rows.max() == 200
    assert_frame_equal(in_file.effects, as_keywords.effects)
    assert_frame_equal(in_file.effects, spdoe.load("reports/plain").effects)


def test_the_command_in_a_report_repeats_the_study_with_its_options(cli, save, tmp_path):
    (tmp_path / "studies").mkdir()
    blobs(200).to_csv(tmp_path / "studies" / "rows.csv", index=False)
    blobs(90, seed=1).to_csv(tmp_path / "later.csv", index=False)
    path = save(table_study("rows.csv"), "studies/plain.yaml")
    first = spdoe.screen(path, sample=120, test_file="later.csv", jobs=1)
    assert cli(*first.summary["command"].split()[1:], "--jobs", 1, "--no-report").exit_code == 0
    assert_frame_equal(first.effects, spdoe.load("reports/plain").effects)
    # This key has no flag, so the report gives the whole study to save.
    other = spdoe.screen(path, fixed={"missing": 0.1}, jobs=1)
    assert other.summary["command"].startswith("spdoe screen study.yaml")


def test_a_misspelled_keyword_is_named_with_the_nearest(small):
    with pytest.raises(spdoe.InputError, match=r"unknown key 'grup'\. Did you mean 'group'"):
        spdoe.screen(small, grup="patient")
