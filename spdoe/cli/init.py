"""``spdoe init``: write a study file to start from."""

from pathlib import Path
from typing import Any

from spdoe.cli.flags import taking, values_of, with_flags
from spdoe.cli.terminal import guarded, say
from spdoe.command import Argument, Option, options_of
from spdoe.errors import InputError, unknown
from spdoe.inputs.names import table_stem
from spdoe.inputs.shell import command_line
from spdoe.studies.spec import DataBlock

_TABLE_KEYS = [
    option
    for option in with_flags(options_of(DataBlock))
    if option.name not in ("new_values", "bag", "test_size", "positive", "segments")
]


@taking(
    Argument(
        "source",
        "A table's file, or the name of an example (see --list). Default: pb7.",
        required=False,
        metavar="[DATA|EXAMPLE]",
    ),
    Option("out", "The file to write, or a folder for it.", "PATH", usual="<stem>.yaml"),
    Option("list", "List the examples and write nothing.", "", bool),
    Option("tune", "For a table, write a tuning study instead of a screening.", "", bool),
    *_TABLE_KEYS,
)
def init(source: str | None, out: str | None, tune: bool, **flags: Any) -> None:
    """Write a study file for your table, or copy an example."""
    from spdoe.starter.examples import command_for, examples, files_with

    shipped = examples()
    if flags["list"]:
        for name, text in shipped.items():
            say(f"{name:22}{text.splitlines()[0].lstrip('# ')}")
        return
    source, keys = source or "pb7", values_of(_TABLE_KEYS, flags)
    given, name = Path(source), Path(source).name.casefold().removesuffix(".yaml")
    with guarded():
        if "target" in keys or (name not in shipped and given.suffix not in ("", ".yaml")):
            from spdoe.inputs.document import Document
            from spdoe.starter.table import screening, tuning

            paths = {option.name: option.path for option in _TABLE_KEYS}
            options = Document({}).overridden({paths[k]: v for k, v in keys.items()}).data
            path = _study_path(out, table_stem(given) + ("-tune" if tune else ""))
            _refuse_existing(path)
            study = (tuning if tune else screening)(given, options, path.parent)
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
            path, beside = _study_path(out, name), files_with(name)
            commands: list[list[object]] = [[command_for(shipped[name]), path]]
            # The study names its population's file, so that keeps its name.
            places = {".csv": path.with_suffix(".csv"), ".py": path.with_name(f"{name}.py")}
            texts = {path: shipped[name]} | {places[k]: text for k, text in beside.items()}
            for place in texts:
                _refuse_existing(place)
            for place, text in texts.items():
                _write(place, text)
            if ".csv" in beside:
                commands.append(["analyze", path, places[".csv"]])
            _print_next_steps(path, commands)
            others = ", ".join(other for other in shipped if other != name)
            say(f"Other examples, for `spdoe init NAME`: {others}.")
        else:
            raise InputError(f"{unknown('example', source, shipped)} A table needs --target.")


def _study_path(out: str | None, stem: str) -> Path:
    """Return the path of the study file. ``out`` may name the file itself or its folder."""
    path = Path(out or "")
    return path if path.suffix and not path.is_dir() else path / f"{stem}.yaml"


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
