"""``spdoe init``: write a study file to start from."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spdoe.cli.table_options import (
    FORMATS,
    Categorical,
    Decimal,
    Drop,
    Encoding,
    Group,
    HeaderRow,
    LeaveOut,
    NaValues,
    Numeric,
    Separator,
    Sheet,
    Split,
    Target,
    TestFile,
    Time,
    split_of,
)
from spdoe.cli.terminal import guarded, say
from spdoe.errors import InputError, unknown
from spdoe.inputs.names import table_stem
from spdoe.inputs.shell import command_line


def init(
    source: Annotated[
        str,
        Argument(
            metavar="[DATA|EXAMPLE]", help=f"{FORMATS}, or the name of an example (see --list)."
        ),
    ] = "pb7",
    target: Target = None,
    out: Annotated[
        Path | None, Option(help="The file to write, or a folder for it.  [default: <stem>.yaml]")
    ] = None,
    list_: Annotated[bool, Option("--list", help="List the examples and write nothing.")] = False,
    tune: Annotated[
        bool, Option("--tune", help="For a table, write a tuning study instead of a screening.")
    ] = False,
    group: Group = None,
    drop: Drop = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    na_values: NaValues = None,
    test_file: TestFile = None,
    time: Time = None,
    leave_out: LeaveOut = None,
    split: Split = None,
    sheet: Sheet = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
) -> None:
    """Write a study file for your table, or copy an example."""
    from spdoe.starter.examples import command_for, examples, results_for

    shipped = examples()
    if list_:
        for name, text in shipped.items():
            say(f"{name:22}{text.splitlines()[0].lstrip('# ')}")
        return
    given, name = Path(source), Path(source).name.casefold().removesuffix(".yaml")
    with guarded():
        if target or (name not in shipped and given.suffix not in ("", ".yaml")):
            from spdoe.starter import screen as screening
            from spdoe.starter import tune as tuning

            options = {
                "target": target, "group": group, "drop": drop, "categorical": categorical,
                "numeric": numeric, "na_values": na_values, "test_file": test_file, "sheet": sheet,
                "separator": separator, "decimal": decimal, "header_row": header_row,
                "encoding": encoding,
                "split": split_of(time, leave_out, split),
            }  # fmt: skip
            path = _study_path(out, table_stem(given) + ("-tune" if tune else ""))
            _refuse_existing(path)
            study = (tuning.starter if tune else screening.starter)(given, options, path.parent)
            data = study.data
            size = f"{len(data.y):,} rows, {len(data.classes):,} classes"
            say(" ".join([f"Read {size} and {len(data.names):,} predictors.", *data.facts.notes]))
            _write(path, study.text)
            say(study.remark)
            _print_next_steps(path, [["tune" if tune else "screen", path]])
        elif tune:
            raise InputError(
                "--tune needs a table and --target. For an example: spdoe init svm-ccd"
            )
        elif name in shipped:
            path, results = _study_path(out, name), results_for(name)
            commands: list[list[object]] = [[command_for(shipped[name]), path]]
            if results:
                _refuse_existing(path.with_suffix(".csv"))
            _write(path, shipped[name])
            if results:
                _write(path.with_suffix(".csv"), results)
                commands.append(["analyze", path, path.with_suffix(".csv")])
            _print_next_steps(path, commands)
            others = ", ".join(other for other in shipped if other != name)
            say(f"Other examples, for `spdoe init NAME`: {others}.")
        else:
            raise InputError(f"{unknown('example', source, shipped)} A table needs --target.")


def _study_path(out: Path | None, stem: str) -> Path:
    """Return the path of the study file. ``out`` may name the file itself or its folder."""
    return out if out and out.suffix and not out.is_dir() else Path(out or "", f"{stem}.yaml")


def _refuse_existing(path: Path) -> None:
    if path.exists():
        raise InputError(
            f"{path}: exists already and was left as it is. Name another file with --out."
        )


def _write(path: Path, text: str) -> None:
    try:
        _refuse_existing(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name another file with --out.") from None


def _print_next_steps(path: Path, commands: list[list[object]]) -> None:
    lines = "".join(f"    {command_line(['spdoe', *map(str, words)])}\n" for words in commands)
    say(f"Wrote {path}. Run it with:\n\n{lines}")
