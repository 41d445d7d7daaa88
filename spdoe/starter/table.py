"""Write a ready-to-run study file of `screen` or `tune` for a user's table."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spdoe.errors import InputError
from spdoe.evaluation.sources import Tabular
from spdoe.execution.pace import duration
from spdoe.inputs.dataset import Dataset, load_dataset
from spdoe.inputs.document import Document, yaml_value
from spdoe.inputs.labels import is_imbalanced
from spdoe.inputs.names import table_stem
from spdoe.inputs.schema import validate
from spdoe.inputs.table import read_table
from spdoe.inputs.table.cells import truncate_list
from spdoe.starter.size import affordable
from spdoe.studies.data_block import split_columns, tabular, with_dependence
from spdoe.studies.spec import DataBlock
from spdoe.studies.stored import relative

#: The candidate values of ``matters_if``. The first that is at least `_STANDARD_ERRORS` standard
#: errors of the leading measure is chosen, since a smaller effect could hardly be shown to be
#: negligible.
_SIZES, _STANDARD_ERRORS = (0.01, 0.02, 0.03, 0.05, 0.1, 0.2), 1.4
#: The accuracy or AUC at which that standard error is worked out.
_TYPICAL_SCORE = 0.8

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
#: The numbers of rows from which the racing strategy is used, and from which an SVM is too slow
#: even with racing.
_RACING_ROWS, _TOO_MANY_FOR_AN_SVM = 5000, 15_000
_SVM = """\
classifier: svm                 # its C and sigma2 are searched, unless you name parameters
# Or any other classifier, with its parameters:
#   classifier: {class: sklearn.ensemble.RandomForestClassifier}
#   parameters: {min_samples_leaf: {range: [1, 30], scale: log}, max_features: [0.1, 1.0]}"""
_BOOSTING = """\
classifier: gradient-boosting   # or your own, as {class: lightgbm.LGBMClassifier}
parameters:
  learning_rate: {range: [0.02, 0.5], scale: log}
  max_leaf_nodes: {range: [4, 128], scale: log}
  min_samples_leaf: {range: [5, 200], scale: log}"""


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
    lines = [f"  {key}: {yaml_value(value)}" for key, value in keys.items()]
    if "group" not in keys:
        lines.append(noted("  # group: patient", "keeps related rows on one side of each split"))
    if not keys.keys() & {"split", "test_file"}:
        lines.append(noted("  # split: {time: date}", "trains on the past and tests on the future"))
    return tabular(data, None, 1, 1, by_time or block.split), "\n".join(lines)


def noted(line: str, note: str) -> str:
    return f"{line:31} # {note}"


def screening(path: Path, options: dict[str, Any], folder: Path) -> Starter:
    """Return a screening of the table. The arguments are those of `read`."""
    source, block = read(path, options, folder)
    data, noise = source.data, min(max(len(source.names), 5), 50)
    # Tuning needs a few rows of a typical class.
    share = next((s for s in (0.25, 0.5) if s * source.class_sizes().mean() >= 10), None)
    size = affordable(source, share or 1, noise)
    remark = f"With {', '.join(size.classifiers)} in {size.replicates} replicates"
    if size.sample:
        block += "\n" + noted(
            f"sample: {size.sample}", "rows drawn at random; remove it to use all"
        )
        remark += f" on a sample of {size.sample:,} rows"
    text = _TEMPLATE.format(
        title=yaml_value(f"What breaks classifiers of {table_stem(path):.150}"),
        replicates=size.replicates,
        data=block,
        factors="\n".join(_factors(source, share, noise)),
        measures="\n".join(_measures(source, min((size.sample or np.inf) / len(data.y), 1))),
        classifiers=", ".join(size.classifiers),
    )
    remark += f", the study will take about {duration(round(size.seconds, -1))} on two cores."
    return Starter(text, data, remark)


def _measures(source: Tabular, sampled: float) -> list[str]:
    """Choose measures that suit the classes' shares, and a size that the test rows can resolve.

    ``sampled`` is the share of the rows that the study takes.
    """
    data, one_split = source.data, source.splitting.facts.count == 1
    counts = np.bincount(data.y[source.positions(1)[1]] if one_split else data.y)
    sizes, spread = sampled * counts[counts > 0], _TYPICAL_SCORE * (1 - _TYPICAL_SCORE)
    if not is_imbalanced(np.bincount(data.y)):
        lines, lead, variance = [], "the share of correct rows", spread / sizes.sum()
    elif len(data.classes) == 2:
        # The placement values of an AUC have about a third of the variance of 0/1 errors.
        lead, variance = "roc_auc", spread / 3 * np.sum(1 / sizes)
        lines = [
            "# One class is rare, so the share of correct rows would hardly notice losing it.",
            "measures: [roc_auc, average_precision, Brier]",
            "# To judge decisions too, add recall or cost to the measures, and say what errors "
            "cost:",
            "#   costs: {false_negative: 10, false_positive: 1}",
            noted("#   threshold: least-cost", "or a probability, such as 0.15"),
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
        f"# With {sizes.sum():,.0f} rows to test, a much smaller size would leave most effects "
        "open."
    )
    return [*lines, noted(f"matters_if: {size}", note), limit]


def _factors(source: Tabular, share: float | None, noise: int) -> list[str]:
    numbers = bool(source.data.numeric.any())
    faults = [
        (bool(share), f"train_size: [all, {share or 0.5}]", "share of the training rows kept"),
        (True, "label_noise: [0, 0.2]", "share of training labels changed"),
        (True, "missing: [0, 0.2]", "share of cells blanked, in training and test"),
        (True, f"noise_features: [0, {noise}]", "useless columns added"),
        (numbers, "test_offset: [0, 0.5]", "drift of the test rows, in standard deviations"),
        (False, "test_noise: [0, 0.5]", "noise on the test rows, in standard deviations"),
        (False, "imbalance: [natural, 5]", "largest training class over the smallest"),
    ]
    return [noted(f"  {'' if on else '# '}{line}", note) for on, line, note in faults]


def tuning(path: Path, options: dict[str, Any], folder: Path) -> Starter:
    """Return a tuning study of the table. The arguments are those of `read`."""
    source, block = read(path, options, folder)
    rows = len(source.data.y) - source.data.test_rows
    strategy, svm = "racing" if rows >= _RACING_ROWS else "sequential", rows < _TOO_MANY_FOR_AN_SVM
    lines = [
        "# Which parameters are best? `spdoe tune --dry-run` on this file shows the time it will "
        "take.",
        f"title: {yaml_value(f'Tuning a classifier of {table_stem(path):.150}')}",
        "seed: 1",
        "data:",
        block,
        _SVM if svm else _BOOSTING,
        noted(
            f"strategy: {strategy}", "racing tries points on fewer rows first; sequential on all"
        ),
    ]
    tuned = "a support vector machine" if svm else "gradient boosting"
    remark = f"The study tunes {tuned} by a {strategy} search."
    return Starter("\n".join([*lines, ""]), source.data, remark)
