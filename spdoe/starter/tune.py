"""Write a ready-to-run tuning study file for a user's table."""

from pathlib import Path
from typing import Any

from spdoe.inputs.names import table_stem
from spdoe.starter.table import Starter, noted, read, scalar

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


def starter(path: Path, options: dict[str, Any], folder: Path) -> Starter:
    """Return a tuning study of the table. The arguments are those of `read`."""
    source, block = read(path, options, folder)
    rows = len(source.data.y) - source.data.test_rows
    strategy, svm = "racing" if rows >= _RACING_ROWS else "sequential", rows < _TOO_MANY_FOR_AN_SVM
    lines = [
        "# Which parameters are best? `spdoe tune --dry-run` on this file shows the time it will "
        "take.",
        f"title: {scalar(f'Tuning a classifier of {table_stem(path):.150}')}",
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
