"""What every report says about its measures and its decision rule."""

from collections.abc import Iterable, Iterator, Sequence

from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import LEAST_COST, Decision, Judging
from spdoe.report.words import listed, sentence_case

_MOST_COSTS = 6


def with_code(measure: MeasureInfo) -> str:
    """Name a measure in words, with its name in the tables beside it, as in "accuracy (CR)"."""
    same = measure.spoken.casefold() == measure.name.replace("_", " ").casefold()
    return measure.spoken if same else f"{measure.spoken} ({measure.name})"


def definition(measure: MeasureInfo) -> str:
    direction = "" if measure.greater_is_better else " (lower is better)"
    name = sentence_case(with_code(measure)) if measure.title else measure.name
    return f"{name} is {measure.description}{direction}."


def definitions(measures: Iterable[MeasureInfo]) -> str:
    return " ".join(map(definition, measures))


def _choices(judging: Judging, classes: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield a sentence on each choice that spdoe makes, with the key that overrides it."""
    if (label := positive_label(judging, classes)) is not None:
        yield f"The positive class is '{label}', {judging.positive_reason}", "positive"
    if judging.rare:
        (label, share), lead = judging.rare, judging.measures[0].spoken
        rows = f"{100 * share:.2g}% of the rows"
        yield f"The main measure is {lead}, since the class '{label}' has only {rows}", "measures"


def choice_lines(judging: Judging, classes: Sequence[str]) -> list[str]:
    return [f"{text} (`{key}` sets it)." for text, key in _choices(judging, classes)]


def positive_label(judging: Judging, classes: Sequence[str]) -> str | None:
    at = judging.decision.positive
    return classes[at] if judging.positive_reason and at is not None else None


def decision_rule(judging: Judging, classes: Sequence[str]) -> str:
    """Say which class is sought, when a class is assigned, and what an error costs."""
    decision, sentences = judging.decision, [f"{text}." for text, _ in _choices(judging, classes)]
    if (cutoff := decision.cutoff) is not None and decision.positive is not None:
        why = ", which gives the least expected cost" if decision.threshold == LEAST_COST else ""
        sentences.append(
            f"A row is assigned to '{classes[decision.positive]}' from a probability of "
            f"{cutoff:.3g}{why}."
        )
    elif decision.threshold == LEAST_COST:
        own = ", by its own costs" if decision.columns else ""
        sentences.append(f"A row is assigned to the class of least expected cost{own}.")
    return " ".join([*sentences, *_costs(decision, classes)])


def _cost(cost: float | str) -> str:
    return f"the row's '{cost}'" if isinstance(cost, str) else f"{cost:g}"


def _costs(decision: Decision, classes: Sequence[str]) -> Iterator[str]:
    if (costs := decision.costs) is None:
        return
    cells = [(t, a) for t in range(len(classes)) for a in range(len(classes))]
    if (yes := decision.positive) is not None and not (costs[0][0] or costs[1][1]):
        yield (
            f"Missing a row of '{classes[yes]}' costs {_cost(costs[yes][1 - yes])}, and a false "
            f"alarm costs {_cost(costs[1 - yes][yes])}."
        )
    elif unusual := [(t, a) for t, a in cells if costs[t][a] != (t != a)]:
        each = (
            f"{_cost(costs[t][a])} for '{classes[t]}' taken as '{classes[a]}'" for t, a in unusual
        )
        yield f"The costs are {listed(each, _MOST_COSTS)}; any other error costs 1."
