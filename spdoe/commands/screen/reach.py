"""Find the faults that cannot reach a model, because it does not read the columns they change."""

from collections.abc import Iterator, Mapping

from spdoe.commands.screen.conditions import Conditions
from spdoe.design.factors import Plan
from spdoe.evaluation.faults import TRAIN
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.reach import reaches


def unreached_factors(
    conditions: Conditions,
    clean: Values,
    models: Mapping[str, Classifier],
    source: Source,
    seed: int,
) -> dict[str, tuple[int, ...]]:
    """Return, by model, the factors that change only columns which that model does not read."""
    raw_models = {label: m for label, m in models.items() if m.raw}
    unreached: dict[str, tuple[int, ...]] = {}
    for i, (target, factor) in enumerate(conditions.factors.items()) if raw_models else ():
        fault = None if target.label else source.known_faults.of(target.name)
        if fault is None or (fault.stages == TRAIN and not fault.order):
            continue
        # A user's own fault need not grow with its level.
        levels = factor.levels if fault.order else (factor.levels[0], factor.levels[-1])
        levels = tuple(conditions.spelled.get((target, level), level) for level in levels)
        runs = [{**clean, target.name: level} for level in levels]
        for label, model in raw_models.items():
            if not reaches(model, source, runs, seed, unless_idle=not fault.order):
                unreached[label] = (*unreached.get(label, ()), i)
    return unreached


def unreached_notices(unreached: dict[str, tuple[int, ...]], plan: Plan) -> Iterator[Notice]:
    for label, factors in unreached.items():
        notice = Notice(
            "unreached",
            f"{truncate_list(plan.names[i] for i in factors)} cannot reach {label}.",
            "The model picks its own columns, and reads none that the fault adds or changes. An "
            "effect of 0 then says nothing of its robustness.",
        )
        notice.warn()
        yield notice
