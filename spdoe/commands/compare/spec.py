"""The command `compare` and its keys."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, field_validator

from spdoe.command import TABLE, TARGET, Argument, Command
from spdoe.comparison.spec import COMPARISON_FILES
from spdoe.errors import InputError
from spdoe.inputs.schema import Text, Texts, choose, key, normalize_key, some_of
from spdoe.studies.spec import Classifiers, EvaluationSpec, Representation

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
    fixed: dict[Any, Any] = key({}, "For simulated data, settings such as train_size.")
    classifiers: Classifiers | None = key(
        None,
        "The classifiers to compare, such as lda,knn. Each is a built-in name, package.Class, "
        "file.py:name or a fitted model's file.",
        flag="NAMES...",
        usual="eight, or four fast ones",
    )
    dissimilarity: Representation = key(
        None, "Also run each classifier on distances to prototypes.", flag=""
    )
    resampling: str | None = key(
        None, "How to split the rows: kfold or holdout.", flag="WORD", usual="kfold"
    )
    #: Many more than 20 folds would approach leave-one-out, where a cross-fitted scaling can infer
    #: the class of the row that was left out.
    folds: int | None = key(
        None, "The number of folds, up to 20.", flag="N", usual="10", ge=2, le=20
    )
    repeats: int | None = key(
        None,
        "How often to repeat the resampling.",
        flag="N",
        usual="3 for kfold, 1 for holdout",
        ge=1,
    )
    stratified: bool = key(True, "Keep the classes' shares in each split.")
    estimates: Annotated[
        tuple[str, ...], BeforeValidator(some_of("estimate", ESTIMATES, _SPELLINGS))
    ] = key(
        (),
        "Further error estimates: kfold, loo (leave one out), bootstrap or all.",
        flag="WORDS...",
    )
    nested: bool | None = key(
        None,
        "Estimate how well picking the winner does on new rows.",
        flag="",
        usual="on several tables",
    )
    bootstraps: int = key(50, "The number of bootstrap samples.", ge=2)
    curves: Annotated[tuple[str, ...], BeforeValidator(some_of("curve", CURVES, _SPELLINGS))] = key(
        (), f"Error curves to draw: {', '.join(CURVES)} or all.", flag="WORDS..."
    )
    regularize: dict[Text, dict[Text, list[float | int]]] = key(
        {}, "By classifier, the parameter and the values of its regularization curve."
    )
    influence: Texts = key(
        (),
        "Up to 12 predictors to plot the probabilities against.",
        flag="COLUMN...",
        usual="the six most influential",
        max_length=12,
    )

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


COMMAND = Command(
    "compare",
    "Rank classifiers on a table, and test which differences are real.",
    CompareSpec,
    [Argument("study", f"A study file, or a table. {TABLE}", metavar="DATA"), TARGET],
    files=("estimates.csv", "repeats.csv", "parameters.csv", "ranks.csv", *COMPARISON_FILES),
    several=True,
)
