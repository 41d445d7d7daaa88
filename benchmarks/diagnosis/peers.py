"""Run NannyML and Evidently on the batches in a folder, and keep their answers there.

They need an environment of their own, in which spdoe need not be installed:

    pip install nannyml evidently "pandas<3" "scikit-learn==1.6.*" statsmodels
    python -m benchmarks.diagnosis.peers FOLDER

Both use their default methods and thresholds. NannyML sets its thresholds from ten chunks of the
reference, and then gets the batch as one chunk. A column without any value has no distance in
either tool. It counts as the first in their ranking and as an alarm, since both would point to it.
"""

import json
import os
import warnings
from argparse import ArgumentParser
from pathlib import Path
from time import process_time

import pandas as pd


def _ranking(tool, distances, empty):
    order = [*empty, *distances.drop(empty, errors="ignore").sort_values(ascending=False).index]
    return {f"{tool}_first": order[0]}


def _only_chunk(result):
    ((_, row),) = result.filter(period="analysis").to_df().iterrows()
    return row


def nannyml(reference, columns):
    """Return a function that gives the answers of CBPE and of the univariate drift for a batch."""
    import nannyml as nml

    cbpe = nml.CBPE(["roc_auc"], "p", "y", "classification_binary").fit(reference)
    drift = nml.UnivariateDriftCalculator(columns).fit(reference)
    cbpe.chunker = drift.chunker = nml.chunk.CountBasedChunker(1)

    def answer(batch, empty):
        auc = _only_chunk(cbpe.estimate(batch))["roc_auc"]
        moved = _only_chunk(drift.calculate(batch))[columns].droplevel(1).unstack()
        return _ranking("nannyml", moved["value"].astype(float), empty) | {
            "cbpe_auc": auc["value"],
            "cbpe_low": auc["lower_confidence_boundary"],
            "cbpe_high": auc["upper_confidence_boundary"],
            "cbpe_alarm": bool(auc["alert"]),
            "nannyml_alarm": bool(empty or moved["alert"].any()),
        }

    return answer


def evidently(reference, columns):
    """Return a function that gives the drift of a batch's columns, and of the whole table."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    numbers = list(reference[columns].select_dtypes("number"))
    text = [name for name in columns if name not in numbers]
    definition = DataDefinition(numerical_columns=numbers, categorical_columns=text)
    before = Dataset.from_pandas(reference[columns], definition)

    def answer(batch, empty):
        filled = [name for name in columns if name not in empty]
        report = Report([ValueDrift(column=name) for name in filled])
        metrics = report.run(Dataset.from_pandas(batch[columns], definition), before).dict()
        # With more than 1,000 rows in the reference, every default method gives a distance.
        distances = pd.Series({m["config"]["column"]: m["value"] for m in metrics["metrics"]})
        drifted = len(empty) + sum(
            m["value"] >= m["config"]["threshold"] for m in metrics["metrics"]
        )
        return _ranking("evidently", distances, empty) | {
            "evidently_alarm": bool(drifted),
            "evidently_table_alarm": bool(drifted >= len(columns) / 2),
        }

    return answer


def answers(folder):
    reference = pd.read_parquet(folder / "reference.parquet")
    columns = list(reference.columns.drop(["y", "p"]))
    tools = [nannyml(reference, columns), evidently(reference, columns)]
    found = {}
    for case in json.loads((folder / "cases.json").read_text()):
        batch = pd.read_parquet(folder / f"{case['case']}.parquet").drop(columns="y")
        empty = [name for name in columns if batch[name].isna().all()]
        found[case["case"]] = {k: v for tool in tools for k, v in tool(batch, empty).items()}
    return found


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    os.environ.update(NML_DISABLE_USAGE_LOGGING="1", DO_NOT_TRACK="1")
    warnings.simplefilter("ignore")
    for cases in sorted(parser.parse_args().folder.glob("settings/*/cases.json")):
        if not (kept := cases.with_name("peers.json")).exists():
            kept.write_text(json.dumps(answers(cases.parent), indent=1))
            print(f"{cases.parent.name}: {process_time():.0f} CPU seconds so far", flush=True)


if __name__ == "__main__":
    main()
