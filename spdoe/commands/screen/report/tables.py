"""The report's tables of effects, measures and failures."""

from collections.abc import Iterator

from spdoe.analysis.doubts import confusions
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.report.gaps import failed_under
from spdoe.commands.screen.report.heat_map import largest_terms
from spdoe.commands.screen.study import REFERENCE
from spdoe.evaluation.measures import SCALED_SCORES
from spdoe.membership.measures import NAMES
from spdoe.report.blocks import Cell, Table, batches
from spdoe.report.words import BLANK, change, interval, listed, number, p_value

#: Longer tables are cut here; the CSV files have every row.
MOST_TERMS, MOST_RUNS = 36, 48
#: With more terms, an interaction is listed only where it is significant.
_FEW_TERMS = 10


def effects_table(result: Screening) -> Iterator[Table]:
    study, terms = result.study, largest_terms(result, MOST_TERMS)
    only_significant = len(terms) > _FEW_TERMS and any(len(term) > 1 for term in terms)
    for responses in batches(study.responses, 3):
        rows: list[list[str | Cell]] = []
        for label in result.leading():
            models = [result.models[label, response] for response in responses]
            doubts = [{c.term for c in confusions(model)} if model else set() for model in models]
            rows.append([f"{label} ({study.classifiers[label]})"])
            for term in terms:
                row: list[str | Cell] = [study.spell(term)]
                for model, doubtful in zip(models, doubts, strict=True):
                    effect = model.effects.get(term) if model else None
                    if effect is None:
                        row += [BLANK] * 3
                        continue
                    size = ("†" if term in doubtful else "") + change(effect, 4)
                    style = "strong" if effect.significant else ""
                    row += [
                        Cell(size, style=style),
                        interval(effect, 4),
                        p_value(effect.p_adjusted),
                    ]
                any_significant = any(isinstance(cell, Cell) and cell.style for cell in row)
                if set(row[1:]) != {BLANK} and (
                    any_significant or len(term) == 1 or not only_significant
                ):
                    rows.append(row)
        head = [cell for r in responses for cell in (r, "95% interval", "p")]
        pooled = any(model.method == "pooled" for model in result.leading().values())
        caption = (
            f"Effects with their intervals. p is {'unadjusted' if pooled else 'adjusted by Holm'}; "
            "bold effects have p below 0.05."
            + (
                " † May be, or include, an interaction of two factors that have effects of their "
                "own."
                if any(
                    isinstance(cell, Cell) and cell.text.startswith("†")
                    for row in rows
                    for cell in row
                )
                else ""
            )
            + (
                f" These are the {len(terms)} largest terms."
                if len(terms) < len(study.terms)
                else ""
            )
            + (
                " Beyond the main effects, only significant ones are listed."
                if only_significant
                else ""
            )
            + (
                " effects.csv has every effect."
                if only_significant or len(terms) < len(study.terms)
                else ""
            )
        )
        yield Table(["Term", *head], rows, caption, style="dense")


def response_functions(result: Screening) -> Iterator[Table]:
    """Yield tables like Garczarek's Table 6.3, with significant effects only and two R² values."""
    study = result.study
    shown = largest_terms(result, MOST_TERMS)
    if len(shown) > 8:
        active = {e.term for model in result.models.values() if model for e in model.significant}
        shown = [term for term in shown if term in active] or shown[:1]
    for part, terms in enumerate(batches(shown, 8 if max(map(len, study.plan.names)) < 16 else 5)):
        rows = []
        for (label, response), model in result.models.items():
            effects = [model.effects.get(term) if model else None for term in terms]
            cells = [BLANK if e is None else change(e, 4) if e.significant else "" for e in effects]
            baseline = number(model.baseline.value, 4) if model and model.baseline else BLANK
            r2 = [number(x, 2) for x in (model.r2, model.r2_significant)] if model else [BLANK] * 2
            rows.append([label, response, baseline, *cells, *r2])
        caption = (
            "Significant effects; an empty cell is not significant, and – cannot be estimated. R² "
            "is that of the whole model over all fits, R² (5%) that of its significant terms alone."
            + " The baseline is the value with every factor low."
            + (
                " Terms that are never significant are left out."
                if len(shown) < len(study.terms)
                else ""
            )
        )
        head = ["Classifier", "Response", "Baseline", *map(study.spell, terms), "R²", "R² (5%)"]
        yield Table(
            head, rows, "Further terms of the same models." if part else caption, 2, "dense", True
        )


def measures_table(result: Screening) -> Iterator[Table]:
    study, ok = result.study, result.results[result.results["status"] == "ok"]
    local = [f"local_CR_{name}" for name in study.classes]
    columns = [*NAMES, *SCALED_SCORES]
    rows: list[list[str | Cell]] = []
    for label in study.cache_keys:
        fits = ok[ok["classifier"] == label]
        by_run = fits.groupby("run")["CR"].mean()
        worst = f"{number(by_run.min())} (run {by_run.idxmin()})" if len(fits) else BLANK
        means = [number(fits[column].mean()) for column in columns]
        name = Cell(label, study.classifiers.get(label, "the reference"), "name")
        rows.append([name, f"{len(fits):,}", *means, number(fits[local].mean().min()), worst])
    head = [
        "Classifier",
        "Fits",
        "CR",
        "Ac",
        "AS",
        "Brier",
        "Log loss",
        "Scaled Brier",
        "Scaled log loss",
    ]
    caption = (
        "Means over all successful fits. Ac and AS are scaled too. Local CR is the share "
        "correct among the rows assigned to one class; the table gives the weakest class's."
    )
    yield Table([*head, "Lowest local CR", "CR in its worst run"], rows, caption, style="dense")


def runs_shown(result: Screening, file: str) -> tuple[list[int], str]:
    """Return the positions of the runs to list, and a sentence on them if they are not all."""
    by = result.study.ranks_runs.name
    size, ok = len(result.study.plan.runs), result.results.dropna(subset=by)
    if size <= MOST_RUNS:
        return list(range(size)), ""
    means = (fits.groupby("run")[by].mean() for _, fits in ok.groupby("classifier"))
    runs = {1, *(int(run) for mean in means for run in (mean.idxmin(), mean.idxmax()))}
    text = (
        f" Listed are the first run and each classifier's best and worst by {by}; {file} has "
        "every run."
    )
    return [run - 1 for run in sorted(runs)], text


def runs_table(result: Screening) -> Iterator[Table]:
    study, response = result.study, result.study.responses[0]
    by_run = result.results.groupby(["classifier", "run"])[response].agg(["mean", "std"])
    labels = [label for label in study.cache_keys if label != REFERENCE]

    def cell(label: str, run: int) -> str:
        mean, spread = (
            by_run.loc[label, run] if (label, run) in by_run.index else [float("nan")] * 2
        )
        return number(mean) + (f" ({number(spread)})" if number(spread) != BLANK else "")

    runs, which = runs_shown(result, "results.csv")
    caption = f"Mean {response} in each run" + (
        ", with its standard deviation over replicates" if study.replicates > 1 else ""
    )
    caption += f".{which}"
    for part in batches(labels, 7):
        rows = [[str(run + 1), *(cell(label, run + 1) for label in part)] for run in runs]
        yield Table(["Run", *part], rows, caption, style="dense")


def messages_table(result: Screening) -> Table | None:
    noted = result.results[result.results["message"] != ""]
    groups = list(noted.groupby(["classifier", "status", "message"], sort=False))
    rows = [
        [
            label,
            "failed" if status == "failed" else "warned",
            message,
            failed_under(result, fits),
            f"{len(fits):,}",
        ]
        for (label, status, message), fits in sorted(groups, key=lambda group: -len(group[1]))[:40]
    ]
    short = [
        f"{len(model.runs)} runs in {model.observed.shape[1]} replicates for {label}"
        for label, model in result.leading().items()
        if model.observed.size < len(result.study.core.runs) * result.study.replicates
    ]
    caption = "results.csv has each fit's message." + (
        f" The effects rest on {listed(short)}." if short else ""
    )
    return (
        Table(["Classifier", "Outcome", "Reason", "Where", "Fits"], rows, caption, 4)
        if rows
        else None
    )
