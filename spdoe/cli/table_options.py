"""The options of every command that takes a table. Each is a key of a study file's ``data``."""

from typing import Annotated

from typer import Option

FORMATS = "A CSV, TSV, xlsx, Parquet or ARFF file"

Target = Annotated[str | None, Option(metavar="COLUMN", help="The column of classes.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Keep its groups on one side of each split.")
]
Drop = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave it out. Repeatable.")]
Categorical = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Read it as text. Repeatable.")
]
Numeric = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Read it as numbers. Repeatable.")
]
NaValues = Annotated[
    list[str] | None, Option(metavar="VALUE", help="It means missing. Repeatable.")
]
TestFile = Annotated[str | None, Option(metavar="FILE", help="Test on it instead of on splits.")]
Time = Annotated[
    str | None, Option(metavar="COLUMN", help="Train on its past, and test on its future.")
]
LeaveOut = Annotated[
    str | None, Option(metavar="COLUMN", help="Test on each of its values in turn.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")]
Separator = Annotated[
    str | None, Option(metavar="WORD", help="comma, semicolon, tab, bar or space, if not detected.")
]
Decimal = Annotated[str | None, Option(metavar="WORD", help="point or comma, if not detected.")]
HeaderRow = Annotated[
    int | None, Option(metavar="N", help="The header's row, if not detected. 0 if it has none.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="As cp1250, if it is not UTF-8 or Windows-1252.")
]


def split_of(time: str | None, leave_out: str | None) -> dict[str, str] | None:
    """Return the key ``split`` that these two options stand for."""
    named = {"time": time, "leave_out": leave_out}
    return {key: column for key, column in named.items() if column is not None} or None
