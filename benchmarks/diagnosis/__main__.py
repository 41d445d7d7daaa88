"""Run `spdoe diagnose` on damaged batches of real tables, beside NannyML and Evidently.

    python -m benchmarks.diagnosis FOLDER --prepare
    OTHER_PYTHON -m benchmarks.diagnosis.peers FOLDER
    python -m benchmarks.diagnosis FOLDER

The folder keeps the models, the batches and the other tools' answers, so empty it after a change to
the cases. Each run of spdoe writes a CSV file there, with a row for each batch.
"""

import json
import sys
from argparse import ArgumentParser
from pathlib import Path

import joblib
import pandas as pd

from benchmarks.diagnosis import figures, ours
from benchmarks.diagnosis.cases import FAMILIES, LIMIT, settings
from benchmarks.diagnosis.tables import TABLES
from benchmarks.real import MODELS


def _truth(case):
    """Return a case as one row, in which several damages are separated by semicolons."""
    planted = case["planted"]

    def listed(word):
        return "; ".join(str(word(one)) for one in planted)

    harmful = (name for one in planted if one["change"] < -LIMIT for name in one["columns"])
    return {key: value for key, value in case.items() if key != "planted"} | {
        "damage": listed(lambda one: one["kind"]),
        "column": listed(lambda one: "+".join(one["columns"])),
        "level": listed(lambda one: one["level"]),
        "share": listed(lambda one: one["segment"] or one["share"]),
        "parts": listed(lambda one: f"{one['change']:+.3f}"),
        "change": case["true_auc"] - case["undamaged_auc"],
        "harmful_columns": " ".join(harmful),
    }


def _rows(folder, families, models):
    cases = json.loads((folder / "cases.json").read_text())
    if not (folder / "peers.json").exists():
        raise SystemExit(f"Run benchmarks.diagnosis.peers first. It has not seen {folder}.")
    peers = json.loads((folder / "peers.json").read_text())
    model = joblib.load(folder / "model.pkl")
    reference = pd.read_parquet(folder / "reference.parquet").drop(columns="p")
    for case in cases:
        if case["family"] in families and case["model"] in models:
            batch = pd.read_parquet(folder / f"{case['case']}.parquet").drop(columns=["y", "p"])
            answer = ours.answer(model, reference, batch, case["planted"])
            yield {"setting": folder.name} | _truth(case) | answer | peers[case["case"]]


def _options():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prepare", action="store_true", help="only write all tables' batches")
    parser.add_argument("--final", action="store_true", help="use the tables that are held aside")
    parser.add_argument("--tables", nargs="+", choices=TABLES)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--csv", help="the file's name; development.csv or final.csv by default")
    options = parser.parse_args()
    allowed = [
        name
        for name, table in TABLES.items()
        if options.prepare or table.held_aside == options.final
    ]
    if others := set(options.tables or ()) - set(allowed):
        needs = "without" if options.final else "with"
        parser.error(f"Run {', '.join(sorted(others))} {needs} --final.")
    options.tables = options.tables or allowed
    return options


def main():
    options = _options()
    folders = [folder for table in options.tables for folder in settings(options.folder, table)]
    if options.prepare:
        return
    path = options.folder / (options.csv or ("final.csv" if options.final else "development.csv"))
    rows = []
    for folder in folders:
        rows += _rows(folder, options.families, options.models)
        pd.DataFrame(rows).to_csv(path, index=False, float_format="%.5g")
        print(f"{folder.name}: {len(rows)} batches so far", file=sys.stderr)
    if not rows:
        raise SystemExit("No batch passes these filters.")
    print(figures.tables(pd.DataFrame(rows)) + f"Each batch has a row in {path}.")


if __name__ == "__main__":
    main()
