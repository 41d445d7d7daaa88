"""Show where a screening's time goes, for pb7 and for a table of 100,000 rows.

    python -m benchmarks.time_shares

Each study runs in this process with one job, its default ten replicates, and no report.
"""

from collections import Counter
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import spdoe.commands.screen.run
from benchmarks.screen_speed import STUDY as PB7
from benchmarks.table_size import STUDY
from spdoe.driver import Call
from spdoe.evaluation import evaluate
from spdoe.evaluation.learner import Learner
from tests.helpers import blobs

#: The function that does each part of the work. The time of a part within another counts once.
PARTS = {
    "Classifiers": (Learner, Learner.classify),
    "Splits, faults and encoding": (evaluate, evaluate._data),
    "Beta scaling": (spdoe.BetaScaler, spdoe.BetaScaler.fit_transform),
    "Measures and their influences": (evaluate.Evaluation, evaluate.Evaluation.measured),
    "Reading the study and its table": (Call, Call.prepare),
}


def timed(function, part, seconds):
    @wraps(function)
    def wrapper(*args, **keys):
        start, before = perf_counter(), seconds.total()
        result = function(*args, **keys)
        seconds[part] += perf_counter() - start - (seconds.total() - before)
        return result

    return wrapper


def seconds_by_part(study, folder):
    seconds = Counter()
    with ExitStack() as patches:
        for part, (owner, function) in PARTS.items():
            patches.enter_context(
                patch.object(owner, function.__name__, timed(function, part, seconds))
            )
        run = timed(spdoe.screen, "The store, the analysis and the rest", seconds)
        run(study, jobs=1, replicates=10, out=folder, report=False)
    return seconds


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        blobs(100_000, columns=20).round(4).to_csv(Path(name, "table.csv"), index=False)
        (large := Path(name, "large.yaml")).write_text(STUDY)
        columns = [seconds_by_part(study, Path(name, study.stem)) for study in (PB7, large)]
    print("| Part | pb7 | 100,000 rows |\n|---|---|---|")
    for part in (*PARTS, "The store, the analysis and the rest"):
        cells = (f"{each[part]:.1f} s ({each[part] / each.total():.0%})" for each in columns)
        print(f"| {part} | {' | '.join(cells)} |")
