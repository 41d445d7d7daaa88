"""A screening's methods paragraph, in the ADEMP scheme of Morris, White and Crowther (2019)."""

from collections.abc import Iterable
from typing import Any

from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.report.precision import Precision
from spdoe.design.factors import Factor
from spdoe.design.terms import is_square
from spdoe.report.measures import decision_rule
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.words import figures, level, model_name


def methods(result: Screening, precision: Precision) -> str:
    study, plan = result.study, result.study.named.whole()
    meanings = dict(zip(study.plan.origins, study.meanings, strict=True))
    columns = enumerate(zip(plan.factors, zip(*plan.runs, strict=True), strict=True))
    measures = [m for m in map(study.measure, study.responses) if not m.distance_of]
    errors = {m.spoken: precision.largest(m.name) for m in measures}
    return prose(
        "screen.methods",
        study=study,
        classifiers=[f"{label} ({about})" for label, about in study.classifiers.items()],
        factors=[_factor(factor, meanings[i], run) for i, (factor, run) in columns],
        fixed=[f"{name} {level(value)}" for name, value in study.fixed.items()],
        measures=measures,
        rule=decision_rule(study.judging, study.classes),
        model=model_name(study.terms),
        curved=any(map(is_square, study.terms)),
        errors={model.method for model in result.leading().values()},
        without_influence=result.without_influence,
        largest=[f"{figures(x, 2)} for {name}" for name, x in errors.items() if x is not None],
        precision=precision,
        software=software(study.seed, result.environments),
    )


def _factor(factor: Factor, meaning: str, values: Iterable[Any]) -> str:
    run = [level(value) for value in sorted(set(values), key=factor.code)]
    levels = f"{', '.join(run[:-1])} or {run[-1]}"
    levels = levels if len(run) <= 5 else f"{len(run)} levels from {run[0]} to {run[-1]}"
    if meaning.startswith(factor.name):
        return f"{factor.name} ({levels})"
    return f"{factor.name} ({meaning}: {levels})"
