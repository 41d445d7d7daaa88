"""Values that both the keys of a study and the numerical code need. `--help` imports this."""

from typing import Literal

#: The megabytes of predictions that a store keeps, unless the study says otherwise.
PREDICTIONS_MB = 250
#: The value of ``simulate`` that keeps a table's predictors and draws only its labels.
PLASMODE = "plasmode"
#: The distances that a dissimilarity representation can use.
Metric = Literal["euclidean", "cityblock", "chebyshev", "cosine"]
