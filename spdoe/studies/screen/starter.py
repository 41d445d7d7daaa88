"""Write a study file for a user's table that runs as it is."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from spdoe.errors import InputError, SpdoeWarning
from spdoe.evaluation.sources import Tabular
from spdoe.inputs.dataset import Dataset, load_dataset
from spdoe.inputs.document import Document, from_yaml
from spdoe.inputs.labels import is_imbalanced
from spdoe.inputs.names import table_stem
from spdoe.inputs.schema import validate
from spdoe.inputs.table import read_table
from spdoe.inputs.table.cells import truncate_list
from spdoe.studies.data_block import split_columns, tabular
from spdoe.studies.spec import DataBlock
from spdoe.studies.stored import relative

#: From so many cells on, the classifiers proposed are those whose time grows with the rows only.
_LARGE = 100_000
#: The sizes proposed for ``matters_if``. The first that passes so many standard errors of the
#: leading measure is taken, since a smaller effect could hardly be shown to be negligible.
_SIZES, _STANDARD_ERRORS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.2), 1.4
#: The accuracy or AUC at which that standard error is worked out.
_TYPICAL = 0.8

_TEMPLATE = """\
# Which data faults hurt which classifier? `spdoe screen --dry-run` on this file shows the columns
# as they are read, the plan and the time it will take.
title: {title}
seed: 1
replicates: {replicates}                  # splits into training and test rows
data:
{data}
design: {{type: auto}}            # max_runs: 16 would set a budget
factors:                        # each as [without the fault, with it]
{factors}
classifiers: [{classifiers}]
# Or your own, which makes this file run code:
#   lda: lda
#   forest: {{class: sklearn.ensemble.RandomForestClassifier, params: {{n_estimators: 200}}}}
#   mine: {{factory: "models.py:build"}}
{measures}
"""


def starter(path: Path, options: dict[str, Any], folder: Path) -> tuple[str, Dataset]:
    """Return the text of a study file to be saved in ``folder``, and the table as it reads it.

    ``options`` holds keys of the ``data`` block.
    """
    keys = {"file": str(path), "target": ""} | {k: v for k, v in options.items() if v or v == 0}
    block = validate(Document(keys, name="options"), DataBlock)
    if not block.target:
        columns = read_table(path, block).columns
        raise InputError(
            f"{path}: name the column of classes with --target: {truncate_list(columns, 60)}."
        )
    data = load_dataset(block, Path(), split_columns(block.split))
    ids = [column.name for column in data.facts.columns if column.id_like]
    if ids and len(ids) < len(data.names):
        message = (
            f"{truncate_list(map(repr, ids))} looks like an ID, so the study file lists it under "
            "drop."
        )
        warnings.warn(message, SpdoeWarning, stacklevel=2)
        keys["drop"] = [*block.drop, *ids]
        data = load_dataset(
            block.model_copy(update={"drop": keys["drop"]}), Path(), split_columns(block.split)
        )
    data.facts.warn()

    keys["target"] = data.target
    for key in keys.keys() & {"file", "test_file"}:
        given = Path(keys[key]).expanduser()
        keys[key] = keys[key] if given.is_absolute() else relative(given, folder)
    lines = [f"  {key}: {_scalar(value)}" for key, value in keys.items()]
    if "group" not in keys:
        lines.append(_noted("  # group: patient", "keeps related rows on one side of each split"))
    if not keys.keys() & {"split", "test_file"}:
        lines.append(
            _noted("  # split: {time: date}", "trains on the past and tests on the future")
        )
    source = tabular(data, None, 1, 1, block.split)
    large = data.X.size >= _LARGE
    text = _TEMPLATE.format(
        title=_scalar(f"What breaks classifiers of {table_stem(path):.150}"),
        replicates=10 if large else 20,
        data="\n".join(lines),
        factors="\n".join(_factors(source)),
        measures="\n".join(_measures(source)),
        classifiers="logistic, fisher, nb" if large else "logistic, knn, tree, random-forest",
    )
    return text, data


def _measures(source: Tabular) -> list[str]:
    """Choose measures that suit the classes' shares, and a size that the test rows can resolve."""
    data, one_split = source.data, source.splitting.facts.count == 1
    sizes = np.bincount(data.y[source.positions(1)[1]] if one_split else data.y)
    sizes, spread = sizes[sizes > 0], _TYPICAL * (1 - _TYPICAL)
    if not is_imbalanced(np.bincount(data.y)):
        lines, lead, variance = [], "the share of correct rows", spread / sizes.sum()
    elif len(data.classes) == 2:
        # The placements of an AUC vary about a third as much as right and wrong rows do.
        lead, variance = "roc_auc", spread / 3 * np.sum(1 / sizes)
        lines = [
            "# One class is rare, so the share of correct rows would hardly notice losing it.",
            "measures: [roc_auc, average_precision, raw_Brier]",
            "# To judge decisions too, add recall or cost to the measures, and say what errors "
            "cost:",
            "#   costs: {false_negative: 10, false_positive: 1}",
            _noted("#   threshold: least-cost", "or a probability, such as 0.15"),
        ]
    else:
        lead, variance = "balanced_accuracy", spread * np.mean(1 / sizes) / len(sizes)
        lines = [
            "# Some class is rare, so the share of correct rows would hardly notice losing it.",
            "measures: [balanced_accuracy, roc_auc, f1]",
        ]
    size = next((s for s in _SIZES if s >= _STANDARD_ERRORS * np.sqrt(variance)), _SIZES[-1])
    note = f"the change in {lead} that you would care about"
    limit = (
        f"# With {sizes.sum():,} rows to test, a much smaller size would leave most effects open."
    )
    return [*lines, _noted(f"matters_if: {size}", note), limit]


def _factors(source: Tabular) -> list[str]:
    data, sizes = source.data, source.class_sizes()
    # Tuning needs a few rows of a typical class.
    share = next((s for s in (0.25, 0.5) if s * sizes.mean() >= 10), None)
    numbers = bool(data.numeric.any())
    faults = [
        (
            share is not None,
            f"train_size: [all, {share or 0.5}]",
            "share of the training rows kept",
        ),
        (True, "label_noise: [0, 0.2]", "share of training labels changed"),
        (True, "missing: [0, 0.2]", "share of cells blanked, in training and test"),
        (True, f"noise_features: [0, {min(max(len(data.names), 5), 50)}]", "useless columns added"),
        (numbers, "test_offset: [0, 0.5]", "drift of the test rows, in standard deviations"),
        (False, "test_noise: [0, 0.5]", "noise on the test rows, in standard deviations"),
        (False, "imbalance: [natural, 5]", "largest training class over the smallest"),
    ]
    return [_noted(f"  {'' if on else '# '}{line}", note) for on, line, note in faults]


def _noted(line: str, note: str) -> str:
    return f"{line:31} # {note}"


def _scalar(value: Any) -> str:
    """Spell a value on one line, in quotes unless YAML reads it as it stands."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_scalar(item)}" for key, item in value.items()) + "}"
    plain = isinstance(value, str) and re.fullmatch(r"[\w./][\w./ -]*", value, re.ASCII)
    return value if plain and from_yaml(value) == value else json.dumps(value, ensure_ascii=False)
