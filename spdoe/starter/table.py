"""Code shared by the starter study files for `screen` and `tune`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spdoe.errors import InputError
from spdoe.evaluation.sources import Tabular
from spdoe.inputs.dataset import Dataset, load_dataset
from spdoe.inputs.document import Document, from_yaml
from spdoe.inputs.schema import validate
from spdoe.inputs.table import read_table
from spdoe.inputs.table.cells import truncate_list
from spdoe.studies.data_block import split_columns, tabular
from spdoe.studies.dependence import with_dependence
from spdoe.studies.spec import DataBlock
from spdoe.studies.stored import relative


@dataclass(frozen=True)
class Starter:
    text: str
    data: Dataset
    #: Sentences that tell the user which choices were made.
    remark: str


def read(path: Path, options: dict[str, Any], folder: Path) -> tuple[Tabular, str]:
    """Return the table, and the ``data`` block of a study file that is to be saved in ``folder``.

    ``options`` holds keys of that block.
    """
    keys = {"file": str(path), "target": ""} | {k: v for k, v in options.items() if v or v == 0}
    block = validate(Document(keys, name="options"), DataBlock)
    if not block.target:
        columns = read_table(path, block).columns
        raise InputError(
            f"{path}: name the column of classes with --target: {truncate_list(columns, 60)}."
        )

    def loaded(roles: Mapping[str, str]) -> Dataset:
        return load_dataset(block, Path(), split_columns(block.split) | dict(roles))

    data, by_time = with_dependence(loaded({}), block, loaded, tested=False)
    data.facts.warn()

    keys["target"] = data.target
    for key in keys.keys() & {"file", "test_file"}:
        given = Path(keys[key]).expanduser()
        keys[key] = keys[key] if given.is_absolute() else relative(given, folder)
    lines = [f"  {key}: {scalar(value)}" for key, value in keys.items()]
    if "group" not in keys:
        lines.append(noted("  # group: patient", "keeps related rows on one side of each split"))
    if not keys.keys() & {"split", "test_file"}:
        lines.append(noted("  # split: {time: date}", "trains on the past and tests on the future"))
    return tabular(data, None, 1, 1, by_time or block.split), "\n".join(lines)


def noted(line: str, note: str) -> str:
    return f"{line:31} # {note}"


def scalar(value: Any) -> str:
    """Write a value as YAML on one line, quoting it only if YAML would otherwise misread it."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(scalar, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {scalar(item)}" for key, item in value.items()) + "}"
    plain = isinstance(value, str) and re.fullmatch(r"[\w./][\w./ -]*", value, re.ASCII)
    return value if plain and from_yaml(value) == value else json.dumps(value, ensure_ascii=False)
