"""What a simulated population must say and do."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from spdoe.evaluation.settings import Setting
from spdoe.evaluation.split import Split
from spdoe.simulate.streams import Streams

#: By the name of a Bayes rule, a function that gives the test rows' posteriors under that rule.
Rules = Mapping[str, Callable[[], np.ndarray]]


class Population:
    """A subclass implements `draw` and, if it knows its Bayes rule, ``posterior(X)``.

    It is made anew for each run, with the values of its `settings` as keyword arguments. It may
    refuse them by raising an `InputError`.
    """

    #: Its name in a study file, and in a sentence.
    name: ClassVar[str]
    title: ClassVar[str] = "simulated data"
    classes: ClassVar[tuple[str, ...]]
    predictors: ClassVar[tuple[str, ...]]
    settings: ClassVar[tuple[Setting, ...]] = ()
    #: The faults that it applies itself, and that its Bayes rules therefore allow for. It gets the
    #: values of their settings too.
    own_faults: ClassVar[tuple[str, ...]] = ()
    #: The rows that it has unless the study says otherwise.
    train_rows: ClassVar[int] = 1000
    test_rows: ClassVar[int] = 3000

    def __init__(self, **values: Any) -> None:
        self.values = values

    @classmethod
    def rules(cls) -> tuple[str, ...]:
        """Return the names of the Bayes rules that `sample` gives."""
        return ("bayes",) if hasattr(cls, "posterior") else ()

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return so many rows, and their positions among the classes."""
        raise NotImplementedError

    def sample(self, train_rows: int, test_rows: int, streams: Streams) -> tuple[Split, Rules]:
        """Return the rows of one replicate."""
        train, test = self.draw(train_rows, streams("train")), self.draw(test_rows, streams("test"))
        posterior: Any = getattr(self, "posterior", None)
        return Split(*train, *test, self.predictors), {"bayes": lambda: posterior(test[0])}
