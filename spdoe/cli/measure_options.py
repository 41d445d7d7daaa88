"""The options that say how classifiers are measured. Each overrides the key of its name."""

from typing import Annotated

from typer import Option

Measures = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="As roc_auc,recall or mine.py:profit:higher. The first leads."),
]
Positive = Annotated[
    str | None,
    Option(metavar="CLASS", help="Of two classes, the one sought.  [default: the rarer]"),
]
Threshold = Annotated[
    str | None,
    Option(
        metavar="NUMBER", help="Assign the positive class from this probability; or least-cost."
    ),
]
Costs = Annotated[str | None, Option(metavar="TEXT", help="As false_negative=10,false_positive=1.")]
Segments = Annotated[
    list[str] | None, Option(metavar="COLUMNS", help="Also report each value of these columns.")
]
MattersIf = Annotated[
    float | None, Option(metavar="NUMBER", help="The loss in the first measure that is serious.")
]
Require = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="As measure=roc_auc,at_least=0.75. Repeatable."),
]
Remedies = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Try these against the faults, as clip,align or file.py:name."),
]
