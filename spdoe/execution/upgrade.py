"""Give what earlier versions of spdoe stored today's shape, as it is read.

Reading never changes a folder. The names and layouts are spelled out here, so that a step goes on
meaning what it meant when the rest of the code changes. A field that is added to a stored study
needs no step if its default is true of the earlier studies too.

What was never stored cannot be supplied. Fits of format 1 have no AUC, and those on splits of a
table have no influence of the rows. The analyses do without them.
"""

import json
import re
import sqlite3
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

#: The table that format 2 added.
_PREDICTIONS = """predictions (
    fit_key TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    message TEXT NOT NULL,
    environment INTEGER NOT NULL REFERENCES environments,
    arrays BLOB NOT NULL,
    PRIMARY KEY (fit_key, replicate)
)"""

#: These were once the names of the scaled scores. They now name the scores as they are.
_SCALED = {"Brier": "scaled_Brier", "log_loss": "scaled_log_loss"}
#: The fields of a study that name measures.
_NAMING_MEASURES = ("judging", "responses", "sizes", "requirements", "remedies", "testable")
#: How a comparison now describes the two scores.
_UNSCALED = {
    "Brier": {
        "description": "the squared error of the probabilities, summed over all classes",
        "title": "Brier score",
    },
    "log_loss": {"description": "the log loss of the probabilities", "title": "log loss"},
}

_COMPARISON_FILES = {
    "measures.csv": "classifier,scaling,",
    "pairs.csv": "first,second,measure,",
    "classes.csv": "classifier,class,rows,",
    "thresholds.csv": "classifier,class,threshold,",
    "curves.csv": "classifier,curve,",
    "influence.csv": "classifier,predictor,",
    "segments.csv": "classifier,column,value,",
}
_FAULT_FILES = {
    "segments.csv": "classifier,column,value,",
    "breaking.csv": "classifier,factor,measure,",
    "remedies.csv": "classifier,remedy,factor,",
    "requirements.xml": r"<\?xml .*\n<testsuites>\n  <testsuite name=",
}
_SEVERAL_TABLES_FILES = {"across.csv": "classifier,response,term,"}
#: For each command, a regular expression for how each of its files begins.
#: A command always writes the first of its files.
_BEGINNINGS = {
    "screen": {
        "effects.csv": "classifier,response,term,effect,",
        "plan.csv": "run,",
        "results.csv": "run,replicate,",
        "scenarios.csv": "run,.*,mcse,",
        "next.yaml": "# The same study with ",
        "remedy_results.csv": "run,replicate,",
    }
    | _SEVERAL_TABLES_FILES
    | _FAULT_FILES,
    "stress": {
        "scan.csv": "column,fault,level,",
        "pairs.csv": "first,second,measure,change,",
        "crossed.csv": "faults,measure,",
        "interactions.csv": "first,second,measure,interaction,",
        "repeat.yaml": "# The study that spdoe stress ran",
    }
    | _FAULT_FILES,
    "compare": {
        "estimates.csv": "classifier,estimate,error,",
        "repeats.csv": "classifier,scaling,repeat,",
        "parameters.csv": "classifier,split,",
        "ranks.csv": "classifier,mean_rank,",
    }
    | _SEVERAL_TABLES_FILES
    | _COMPARISON_FILES,
    "score": {"scaled.csv": r".*\bassigned,"} | _COMPARISON_FILES,
    "tune": {"evaluations.csv": "evaluation,.*status,message"} | _SEVERAL_TABLES_FILES,
    "dynamic": {
        "errors.csv": "classifier,scaling,decoder,",
        "cycles.csv": "classifier,",
        "predictions.csv": "classifier,",
        "transitions.csv": "from,to,",
    },
    "analyze": {
        "anova.csv": "response,source,df,",
        "coefficients.csv": "response,term,",
        "natural.csv": "response,term,",
        "residuals.csv": "response,row,",
        "predictions.csv": "point,response,",
        "path.csv": "radius,response,",
        "means.csv": "response,factor,level,",
        "contrasts.csv": "response,factor,first,",
    },
}
_REPORTS = ("summary.json", "report.html", "report.pdf")
_EXPORTS = ("figures/*", "tables/*.tex", "methods.txt", "methods.tex")
#: The number of characters at the start of a file that are matched against its pattern.
_MAX_CHARACTERS_READ = 10_000_000


def upgrade_tables(connection: sqlite3.Connection, stored_format: int, *, write: bool) -> None:
    """Add the tables that an earlier format lacks: to the file, or else only to this connection."""
    if stored_format == 1:
        connection.executescript(
            f"BEGIN; CREATE TABLE {_PREDICTIONS}; PRAGMA user_version = 2; COMMIT;"
            if write
            else f"CREATE TEMP TABLE {_PREDICTIONS};"
        )


def upgrade_study(kind: str, description: str) -> tuple[str, dict[str, str]]:
    """Return a study's JSON in today's shape, and today's name for each measure that has changed.

    The study's fits hold those measures under the earlier names, so `upgrade_fit` needs them.
    """
    study, names = json.loads(description), dict[str, str]()
    if kind in ("screen", "stress", "tune"):
        _rename_field(study, "recipes", "cache_keys")
        names = _scaled_scores_of(study)
        study |= {name: _renamed(study[name], names) for name in _NAMING_MEASURES if name in study}
        if kind == "stress" and "deciding" not in study:
            _upgrade_scan(study)
    elif kind in ("compare", "score"):
        _upgrade_comparison(study)
    elif kind == "dynamic":
        for entry in study["entries"]:
            _rename_field(entry, "recipe", "cache_key")
    elif kind == "analyze":
        study.setdefault("optimism", "ignore")
    return json.dumps(study), names


def _rename_field(fields: dict[str, Any], old: str, new: str) -> None:
    if old in fields:
        fields[new] = fields.pop(old)


def _scaled_scores_of(study: dict[str, Any]) -> dict[str, str]:
    """Return today's name for each scaled score that the study calls `Brier` or `log_loss`."""
    if measures := study.get("judging", {}).get("measures"):
        scaled = [measure["name"] for measure in measures if measure["reads"] == "scaled"]
    else:  # format 1 lists only the names of the responses
        scaled = study.get("responses", [])
    return {old: new for old, new in _SCALED.items() if old in scaled}


def _upgrade_scan(study: dict[str, Any]) -> None:
    """Upgrade a stress study whose faults were each tested at one share of the rows."""
    for probe in (probes := study["probes"]):
        probe["family"] = probe["fault"] if probe["named"] else probe["name"]
        if probe["unit"] == "share" and not probe["named"]:
            probe["reach"] = probe["level"]
        else:  # the clause left the level out
            level = f"{probe['level']:g}" if isinstance(probe["level"], float) else probe["level"]
            unit = f" standard deviation{'s' * (level != '1')}" * (probe["unit"] == "deviations")
            probe["clause"] += f" {level}{unit}"
    # Every run also held the leading measure on the half of the rows that confirms a pair.
    study |= {"confirmed_by": "\tconfirm", "breaking_points": bool(study["curves"])}
    for pair in study["candidates"]:
        pair["alone"] = [probes[i]["key"] for i in pair["probes"]]


def _upgrade_comparison(study: dict[str, Any]) -> None:
    _rename_field(study, "entrants", "candidates")
    all_fits = [study.get("distances")]
    for candidate in study["candidates"]:
        all_fits += [candidate.get("fits"), *candidate.get("estimates", {}).values()]
        all_fits += [fits for curve in candidate.get("curves", ()) for _, fits in curve["points"]]
    for fits in filter(None, all_fits):
        _rename_field(fits, "recipe", "cache_key")
    # The scores were described as scaled, although a comparison has always ranked them unscaled.
    for measure in study.get("judging", {}).get("measures", ()):
        if (name := measure["name"]) in _UNSCALED and measure["reads"] == "scaled":
            measure |= _UNSCALED[name] | {"reads": "probabilities", "alias_of": f"raw_{name}"}


def upgrade_fit(
    measures: dict[str, Any], details: dict[str, Any] | None, names: Mapping[str, str]
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """Return a fit's measures and details in today's shape. `upgrade_study` gives the ``names``."""
    if "local_CR" in measures:
        return _upgrade_screening_fit(measures), details
    if isinstance(measures.get("none"), dict) and "draws" in measures["none"]:
        return _upgrade_assessment(measures, details)
    return (_renamed(measures, names), _renamed(details, names)) if names else (measures, details)


def _upgrade_screening_fit(measures: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a screening's plain fit by what it holds, since any later study may reuse it."""
    if isinstance(measures.get("parts"), dict):
        # Format 1 holds each measure's value on each part of a test file, not the part's influence.
        measures["\tinfluence"] = {
            name: _influence(values, measures[name])
            for name, values in measures.pop("parts").items()
        }
    if "scaled_Brier" in measures and measures["Brier"] == measures["raw_Brier"]:
        return measures
    return _with_copies(_renamed(measures, _SCALED), {f"raw_{name}": name for name in _SCALED})


def _upgrade_assessment(
    measures: dict[str, Any], rows: dict[str, Any] | None
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """Upgrade a comparison's assessment from before thresholds and further measures."""
    if rows:
        rows = {"own": rows["assigned"], "thresholds": np.empty(0)} | rows
    return {"unscaled": {}, "row variances": {}} | measures, rows


def _influence(by_part: list[float], overall: float) -> str:
    """Turn a measure's value on each part into the parts' influence, as base64 float32."""
    influence = (np.array(by_part) - overall) / len(by_part)
    return b64encode(influence.astype("<f4").tobytes()).decode()


def _renamed(data: Any, names: Mapping[str, str]) -> Any:
    """Replace these names wherever they occur in plain data, as keys or as values."""
    if isinstance(data, dict):
        return {names.get(key, key): _renamed(value, names) for key, value in data.items()}
    if isinstance(data, list):
        return [_renamed(item, names) for item in data]
    return names.get(data, data) if isinstance(data, str) else data


def _with_copies(data: Any, names: Mapping[str, str]) -> Any:
    """Repeat the value of each of these keys under a second name, in nested mappings too."""
    if not isinstance(data, dict):
        return data
    copies = {new: data[old] for old, new in names.items() if old in data}
    return {key: _with_copies(value, names) for key, value in data.items()} | copies


def writers_by_content(folder: Path) -> dict[str, str]:
    """Infer which command wrote each file of a folder that has no list of its files.

    A file counts as spdoe's if it begins as expected, and spdoe's summary or store is beside it.
    """

    def matches(name: str, pattern: str) -> bool:
        with suppress(OSError):
            if (folder / name).is_file():
                with (folder / name).open(encoding="utf-8", errors="replace") as file:
                    return bool(re.match(pattern, file.read(_MAX_CHARACTERS_READ)))
        return False

    has_summary = matches("summary.json", r'(?s)\{\n  "title": .*\n  "limits": \[')
    if not (has_summary or (folder / "store.sqlite").is_file()):
        return {}
    last_run_at = {
        command: (folder / first).stat().st_mtime
        for command, files in _BEGINNINGS.items()
        for first in list(files)[:1]
        if matches(first, files[first])
        and (command != "score" or matches("measures.csv", files["measures.csv"]))
    }
    last, writer_of = "design", dict[str, str]()
    for last in sorted(last_run_at, key=last_run_at.__getitem__):
        writer_of |= {
            name: last for name, pattern in _BEGINNINGS[last].items() if matches(name, pattern)
        }
    if has_summary:
        writer_of |= {name: last for name in _REPORTS if (folder / name).is_file()}
        exported = chain(*map(folder.glob, _EXPORTS))
        marked = (path for path in exported if path.is_file() and b"spdoe" in path.read_bytes())
        writer_of |= {path.relative_to(folder).as_posix(): last for path in marked}
    return writer_of
