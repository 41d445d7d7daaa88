"""The keys of a comparison's study file."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from spdoe.errors import InputError
from spdoe.inputs.document import normalize_key
from spdoe.inputs.schema import Text, Texts, choose, some_of
from spdoe.studies.classifier_block import Classifiers, Representation
from spdoe.studies.spec import EvaluationSpec

ESTIMATES = ("apparent", "holdout", "kfold", "loo", "bootstrap")
CURVES = ("learning", "features", "components", "regularization", "rejection")
_SPELLINGS = {
    "k-fold": "kfold",
    "leave-one-out": "loo",
    ".632": "bootstrap",
    "regularisation": "regularization",
    "pca": "components",
}


class CompareSpec(EvaluationSpec):
    #: Settings of the simulator.
    fixed: dict[Any, Any] = Field(default_factory=dict)
    classifiers: Classifiers | None = None
    #: If set, each classifier is also run on this dissimilarity representation.
    dissimilarity: Representation = None
    resampling: str | None = None
    #: Many more than 20 folds would approach leave-one-out, where a cross-fitted scaling can infer
    #: the class of the row that was left out.
    folds: int | None = Field(None, ge=2, le=20)
    repeats: int | None = Field(None, ge=1)
    stratified: bool = True
    estimates: Annotated[tuple[str, ...], some_of("estimate", ESTIMATES, _SPELLINGS)] = ()
    #: By default, only a study of several tables makes the nested estimate.
    nested: bool | None = None
    bootstraps: int = Field(50, ge=2)
    curves: Annotated[tuple[str, ...], some_of("curve", CURVES, _SPELLINGS)] = ()
    #: By classifier label, the parameter to vary on its regularisation path, and its values.
    regularize: dict[Text, dict[Text, list[float | int]]] = Field(default_factory=dict)
    influence: Texts = Field((), max_length=12)

    @field_validator("resampling", mode="before")
    @classmethod
    def _gives_a_test(cls, value: Any) -> Literal["holdout", "kfold"]:
        word = _SPELLINGS.get(normalize_key(value), normalize_key(value))
        if word in ("loo", "bootstrap", "apparent"):
            raise InputError(
                f"{word} gives no sound test of a difference. Choose kfold or holdout, and list "
                f"{word} under estimates."
            )
        return "holdout" if choose("resampling", word, ESTIMATES[1:3]) == "holdout" else "kfold"
