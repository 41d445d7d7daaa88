"""The benchmark's tables, from a frame with a row for each batch.

A share comes with its standard error, which allows for batches that have the same reference.
"""

from benchmarks.diagnosis.cases import FAMILIES, LIMIT, SOUND
from benchmarks.real import with_error

ALARMS = {
    "spdoe": "spdoe_alarm",
    "CBPE": "cbpe_alarm",
    "NannyML, any column": "nannyml_alarm",
    "Evidently, any column": "evidently_alarm",
    "Evidently, half the columns": "evidently_table_alarm",
}
RANKINGS = {
    "spdoe": "spdoe_first",
    "spdoe, faults and odd columns by AUC": "spdoe_first_by_auc",
    "NannyML": "nannyml_first",
    "Evidently": "evidently_first",
}
ANSWERS = [*ALARMS.values(), *RANKINGS.values(), "spdoe_change"] + [
    f"{tool}_{part}" for tool in ("spdoe", "cbpe") for part in ("auc", "low", "high")
]
_KNOWN = ("known", "several", "on-shift", "decoy")


def _share(hits, cases):
    return with_error(hits, cases.setting)


def _errors(truth, ours, theirs):
    """A missing estimate counts as one of no change."""
    spdoe, cbpe = ((estimate.fillna(0) - truth).abs().mean() for estimate in (ours, theirs))
    errors = {"spdoe": spdoe, "CBPE": cbpe, "No change": truth.abs().mean()}
    return {k: f"{v:.4f}" for k, v in errors.items()} | {"spdoe / CBPE": f"{spdoe / cbpe:.2f}"}


def _change_errors(cases):
    before = cases.reference_auc
    errors = _errors(cases.true_auc - before, cases.spdoe_auc - before, cases.cbpe_auc - before)
    return errors | {"Exact cost": f"{(cases.undamaged_auc - before).abs().mean():.4f}"}


def _cost_errors(cases):
    return _errors(cases.change, cases.spdoe_change, cases.cbpe_auc - cases.reference_auc)


def _ranked_first(cases):
    def hits(column):
        pairs = zip(cases[column], cases.harmful_columns, strict=True)
        return [first in harmful.split() for first, harmful in pairs]

    return {tool: _share(hits(column), cases) for tool, column in RANKINGS.items()}


def _alarms(cases):
    return {tool: _share(cases[column], cases) for tool, column in ALARMS.items()}


def _coverage(cases):
    return {
        name: _share(cases.true_auc.between(cases[f"{tool}_low"], cases[f"{tool}_high"]), cases)
        for name, tool in (("spdoe", "spdoe"), ("CBPE", "cbpe"))
    }


def _cause_coverage(cases):
    total = cases.filter(like="causes_").sum()

    def of(covered, named):
        return f"{covered / named:.1%} of {named:.0f}" if named else ""

    return {
        "In the batch": of(total.causes_covered, total.causes_named),
        "With harmful ones missed": of(
            total.causes_covered, total.causes_named + total.causes_missed
        ),
        "In the pool": of(total.causes_covered_in_pool, total.causes_named_in_pool),
    }


def _unknown_rule(cases):
    close = (cases.spdoe_auc - cases.true_auc).abs() <= LIMIT
    return {
        "Within the limit": _share(close, cases),
        "Unexplained": _share(cases.spdoe_unexplained, cases),
        "Either": _share(close | cases.spdoe_unexplained, cases),
    }


def _table(title, groups, figures):
    rows = [
        {"Batches": name, "Number": len(cases), **figures(cases)}
        for name, cases in groups.items()
        if len(cases)
    ]
    if not rows:
        return ""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return f"{title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def _by_family(cases):
    return {family: cases[cases.family == family] for family in FAMILIES}


def tables(cases):
    cases = cases.reindex(columns=cases.columns.union(ANSWERS))
    damaged = cases[~cases.family.isin(SOUND)]
    harmful = damaged[damaged.harmful_columns != ""]
    known, harmful_known = (part[part.family.isin(_KNOWN)] for part in (damaged, harmful))
    unknown = harmful[harmful.family == "unknown"]
    wholes = {"all damaged": damaged, "all harmful": harmful, "all known kinds": known}
    alarm_groups = {family: cases[cases.family == family] for family in SOUND} | {
        "shifted and later": cases[cases.family.isin(["shifted", "later"])],
        "damage that costs under a quarter of the limit in AUC": damaged[
            damaged.change.abs() < LIMIT / 4
        ],
        "harmful damage": harmful,
    }
    written = [
        _table(
            "Mean absolute error in the AUC's change from the reference. The last column is the "
            "error of knowing the damage's exact cost and nothing else.",
            wholes | _by_family(cases),
            _change_errors,
        ),
        _table(
            "Mean absolute error in the damage's cost, where the population is unchanged.",
            {
                name: part[part.family != "on-shift"]
                for name, part in (wholes | _by_family(damaged)).items()
            },
            _cost_errors,
        ),
        _table(
            f"The first column has damage that costs more than {LIMIT} of AUC.",
            {"all known kinds": harmful_known} | _by_family(harmful),
            _ranked_first,
        ),
        _table("Alarms.", alarm_groups, _alarms),
        _table(
            "Coverage of the batch's AUC. CBPE's band is three standard errors to each side.",
            {"all": cases, "all that spdoe explains": cases[~cases.spdoe_unexplained]}
            | _by_family(cases),
            _coverage,
        ),
        _table(
            "Coverage of a damage's part in the change, where spdoe names its column.",
            {"all known kinds": known} | _by_family(damaged),
            _cause_coverage,
        ),
        _table(
            "Harmful damage of kinds that spdoe does not know.",
            {"all": unknown} | dict(list(unknown.groupby("damage"))),
            _unknown_rule,
        ),
        f"Of {len(cases)} batches, spdoe gave no estimate for {cases.spdoe_auc.isna().sum()} and "
        f"CBPE for {cases.cbpe_auc.isna().sum()}. Those count as estimates of no change.\n",
    ]
    return "\n".join(filter(None, written))
