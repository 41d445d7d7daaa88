"""Bytes become text by a byte-order mark, as UTF-8, as Windows-1252, or as the user says."""

import pytest

from spdoe.errors import InputError
from spdoe.inputs.keys import Layout
from spdoe.inputs.table import read_table

LABELS = ["O₂", "Δp", "Ruë Fölâ", "−2", "é", "±5 °C", "€", "naïve “x”", "ÄÖÜß", "µ"]


def label_read(path, label, encoding, /, **layout):
    rows = "".join(f"{n / 7:.3f},{label if n == 3 else 'air'}\n" for n in range(40))
    path.write_bytes(f"x,y\n{rows}".encode(encoding))
    return read_table(path, Layout(**layout)).text("y")[3]


@pytest.mark.parametrize("label", LABELS)
def test_valid_text_is_never_garbled_or_refused(label, tmp_path):
    encodings = ["utf-8", "utf-8-sig", "utf-16"]
    encodings += ["cp1252"] if label.encode("cp1252", "ignore").decode("cp1252") == label else []
    assert {label_read(tmp_path / "t.csv", label, encoding) for encoding in encodings} == {label}


@pytest.mark.parametrize(
    ("label", "encoding"), [("Łódź", "cp1250"), ("東京", "shift_jis"), ("é", "utf-16-le")]
)
def test_another_encoding_is_read_when_it_is_named(label, encoding, tmp_path):
    assert label_read(tmp_path / "t.csv", label, encoding, encoding=encoding) == label


def test_a_wrong_or_missing_encoding_is_named_as_the_cause(tmp_path, cli):
    with pytest.raises(InputError, match="name its encoding"):
        label_read(tmp_path / "t.csv", "a", "utf-16-le")
    with pytest.raises(InputError, match="name its encoding"):
        label_read(tmp_path / "t.csv", "東京、大阪", "shift_jis")
    with pytest.raises(InputError, match="this is not utf-8"):
        label_read(tmp_path / "t.csv", "é", "cp1252", encoding="utf-8")
    outcome = cli("compare", "t.csv", "--target", "y", "--encoding", "klingon")
    assert "should name an encoding" in outcome.stderr


def test_init_writes_the_encoding_into_the_study(cli, tmp_path):
    rows = "".join(f"{n % 7},{['Łódź', 'Kraków'][n % 2]}\n" for n in range(60))
    (tmp_path / "t.csv").write_bytes(f"x,y\n{rows}".encode("cp1250"))
    assert cli("init", "t.csv", "--target", "y", "--encoding", "cp1250").exit_code == 0
    assert "encoding: cp1250" in (tmp_path / "t.yaml").read_text("utf-8")
