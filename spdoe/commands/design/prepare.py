"""Turn a plan file into a run sheet, refusing one that cannot estimate its model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.commands.design.layout import (
    Layout,
    augmented,
    in_whole_plots,
    laid_out,
    numbered_plots,
    optimal_split,
    require_hard_and_easy,
)
from spdoe.design.exchange import MOST_COEFFICIENTS
from spdoe.design.terms import Term, is_square
from spdoe.errors import InputError
from spdoe.experiments.plan_file import PlanFile, check_extent, default_terms, terms_of
from spdoe.experiments.spec import BenchDesign
from spdoe.experiments.study import Power, RunSheet
from spdoe.inputs.document import as_yaml
from spdoe.studies.design_block import make_plan

#: The keys of the design block that apply to whichever plan `auto` chooses.
_COMMON_KEYS = {"blocks", "center", "whole_plots"}
_FOR_MIXTURES = ("optimal", "simplex-lattice", "simplex-centroid")


def prepare_sheet(file: PlanFile) -> RunSheet:
    spec, terms = file.spec, _stated_terms(file)
    require_hard_and_easy(file)
    layout = augmented(file, terms) if spec.augment else _new_layout(file, terms)
    order = _run_order(layout, spec.seed if spec.randomize else None)
    blocked = spec.named_block or len(set(layout.blocks)) > 1
    sheet = RunSheet(
        title=file.title,
        seed=spec.seed,
        text=file.text,
        path=file.document.file_with("seed"),
        plan=replace(layout.plan, runs=tuple(layout.plan.runs[i] for i in order)),
        standard_order=tuple(layout.numbers[i] for i in order),
        block=spec.block_column,
        blocks=tuple(layout.blocks[i] for i in order) if blocked else None,
        responses=tuple(spec.responses),
        terms=(),
        stated=bool(spec.analysis.model or any(block.model for block in spec.responses.values())),
        power=Power(**spec.power.model_dump()) if spec.power else None,
        replicates=1 if spec.augment else spec.replicates,
        randomized=spec.randomize,
        earlier=layout.earlier,
        space=file.space,
        plots=numbered_plots(file, layout, order),
        trials=tuple(spec.trials_columns),
        counted=any(block.counted for block in spec.responses.values()),
    )
    coding, coded = sheet.quality.coding, sheet.quality.coded
    with file.document.at("design"):
        check_extent(coding, len(coded))
        _require_allowed(sheet)
    wanted = default_terms(spec, coding, coded) if terms is None else terms
    if fault := coding.fault(coding.nominal(coded) if spec.augment else coded, wanted):
        remedy = "Use add: optimal." if spec.augment else _suggest_smallest_plan(file, wanted)
        raise file.document.error(
            ["design"] if terms is None else ["analysis", "model"],
            f"the {layout.plan.description} of {len(coded):,} runs cannot estimate the model: "
            f"{fault}. {remedy}",
        )
    return replace(sheet, terms=tuple(wanted))


def _stated_terms(file: PlanFile) -> list[Term] | None:
    """Return the terms of all the models that the file states."""
    spec, coding, terms = file.spec, file.coding, []
    models = {("analysis", "model"): spec.analysis.model}
    models |= {("responses", name): block.model for name, block in spec.responses.items()}
    for place, model in models.items():
        with file.document.at(*place):
            terms += terms_of(model, coding) if model else []
    optimal = spec.design.type == "optimal" or (spec.design.type == "auto" and file.space)
    if not terms and optimal and not spec.augment:
        return terms_of("quadratic", coding)
    return list(dict.fromkeys(terms)) or None


def _new_layout(file: PlanFile, terms: list[Term] | None) -> Layout:
    design = file.spec.design
    if design.type == "auto" and terms and design.model_fields_set <= {"type", *_COMMON_KEYS}:
        keys = design.model_dump(include=_COMMON_KEYS, exclude_none=True)
        if able := min(_standard_plans(file, terms, keys), key=lambda x: x[0], default=None):
            design = BenchDesign.model_validate(able[1])
        else:
            design = BenchDesign.model_validate({"type": "optimal"} | keys)
    return _make_layout(file, design, terms)


def _make_layout(file: PlanFile, design: BenchDesign, terms: list[Term] | None) -> Layout:
    spec = file.spec.model_copy(update={"design": design})
    if design.type in ("central-composite", "box-behnken") and design.center is None:
        halves = design.type == "central-composite" and spec.blocks > spec.replicates
        design = design.model_copy(update={"center": [3, 3] if halves else [3]})
    split = None
    if design.type == "optimal" and terms:
        spare = 3 + max(spec.blocks // spec.replicates, 1)
        runs = design.runs or file.coding.size(terms) + spare
        if file.hard:
            with file.document.at("design"):
                split, runs = optimal_split(file, design, terms, runs)
        design = design.model_copy(update={"runs": runs})
    if file.space and file.space.mixture and design.type not in _FOR_MIXTURES:
        raise file.document.error(
            ["design"],
            f"{design.type} is no plan for a mixture. Use type: {', '.join(_FOR_MIXTURES)}.",
        )
    plan = make_plan(
        design,
        file.factors,
        file.document,
        seed=spec.seed,
        terms=terms,
        categories=True,
        space=file.space,
        split=split,
    )
    with file.document.at("design", "blocks"):
        layout = laid_out(plan, file.coding, design, terms, spec.blocks, spec.replicates)
    if not file.hard:
        return layout
    within = np.zeros(len(plan.runs), dtype=int)
    if split and design.runs:
        within[: design.runs] = 1 + split.of(design.runs)
    within = (within + (len(within) + 1) * np.arange(spec.replicates)[:, None]).ravel()
    count = None if split or not design.whole_plots else design.whole_plots * spec.replicates
    with file.document.at("design", "whole_plots"):
        return in_whole_plots(layout, file.coding, file.hard, within, count)


def _require_allowed(sheet: RunSheet) -> None:
    """Refuse a plan with a new run that misses the mixture's total or breaks a constraint."""
    if not (space := sheet.space):
        return
    coded, (rows, limits) = sheet.plan.coded()[sheet.made :], space.sides
    if (beyond := coded @ rows.T - limits > 1e-8).any():
        raise InputError(
            f"{beyond.any(axis=1).sum():,} of the plan's runs would break the constraint "
            f"'{space.constraints[beyond.any(axis=0).argmax()].text}'. Use type: optimal."
        )
    if (np.abs(coded @ space.plane[0].T - space.plane[1]) > 1e-8).any():
        raise InputError("the added runs do not sum to the mixture's total. Remove add_runs.")


def _standard_plans(
    file: PlanFile, terms: list[Term], keys: dict[str, Any]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the run count and design block of each standard plan that can estimate the terms."""
    if file.space:
        return
    k, coding = len(file.factors), file.coding
    halved = [
        2**m for m in range(k.bit_length(), min(k, 10)) if 2**m >= min(coding.size(terms), 2 * k)
    ]
    if any(map(is_square, terms)):
        tried: list[dict[str, Any]] = [{"type": "box-behnken"}, {"type": "definitive"}]
        tried += [{"type": "central-composite", "resolution": 5}] if 4 < k < 18 else []
        tried += [{"type": "central-composite"}] if k <= 4 else []
    else:
        tried = [{"type": "fractional", "runs": runs} for runs in [2 ** k.bit_length(), *halved]]
        tried = [*([{"type": "full"}] if k <= 8 else []), *tried, {"type": "plackett-burman"}]
    tried += [{"type": "full"}] if any(len(factor.levels) > 2 for factor in file.factors) else []
    fewest = np.inf
    for block in tried:
        if block.get("runs", 0) >= fewest:
            continue
        with suppress(InputError):
            layout = _make_layout(file, BenchDesign.model_validate(block | keys), terms)
            blocked, coded = layout.coded(None)
            if len(coded) <= 4096 and not blocked.fault(coded, terms):
                fewest = min(fewest, len(coded))
                yield len(coded), block | keys


def _suggest_smallest_plan(file: PlanFile, terms: list[Term]) -> str:
    if file.hard:
        return "Use more whole_plots or runs with type: optimal, or fit fewer terms."
    blocks = file.spec.blocks
    keys = {"blocks": blocks} if blocks > 1 else {}
    fewest = file.coding.size(terms) + max(blocks // file.spec.replicates, 1) - 1
    able = min(_standard_plans(file, terms, keys), key=lambda x: x[0], default=None)

    def spelled(block: dict[str, Any]) -> str:
        return as_yaml({"design": block}).strip()

    text = f"The smallest plan that can is `{spelled({'type': 'optimal', 'runs': fewest} | keys)}`"
    text = f"{text}, with nothing to spare for the noise. " if fewest <= MOST_COEFFICIENTS else ""
    if able is None:
        return text.strip() or "Fit fewer terms."
    standard = f"`{spelled(able[1])}`, with {able[0]:,} runs."
    if able[0] <= fewest:
        return f"The smallest plan that can is {standard}"
    return f"{text}The smallest standard plan is {standard}"


def _run_order(layout: Layout, seed: int | None) -> list[int]:
    """Keep the runs already made first and each block together, and shuffle within blocks.

    A split plot is shuffled in two stages: its whole plots, and then the runs of each.
    """
    made = len(layout.earlier.runs) if layout.earlier else 0
    new = np.arange(made, len(layout.blocks))
    plots = np.array(layout.plots or [0] * len(layout.blocks))
    if seed is not None:
        rng = np.random.default_rng(seed)
        new = rng.permutation(new)
        plots = rng.permutation(plots.max() + 1)[plots]
    by_block = sorted(new.tolist(), key=lambda i: 0 if made else (int(layout.blocks[i]), plots[i]))
    return [*range(made), *by_block]
