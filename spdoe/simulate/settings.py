"""The data conditions that a study can fix or vary. Each field is one setting of the study file."""

from numbers import Real
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from spdoe.errors import InputError
from spdoe.simulate.johnson import MAX_KURTOSIS

#: The simulator's training rows when a study asks for all, or for a share.
_ALL_SIMULATED = 1000
#: Settings that leave the test rows' posteriors as they are, so a Bayes rule cannot notice them.
UNSEEN_BY_BAYES = ("train_size", "imbalance", "label_noise", "noise_features", "dependence")
#: Settings under which the simulator has no exact Bayes rule.
WITHOUT_BAYES = ("missing", "test_offset", "test_noise")


def _size(value: Any) -> int | float | str:
    if str(value).casefold() == "all":
        return "all"
    if isinstance(value, Real) and not isinstance(value, bool):
        if 0 < (number := float(value)) <= 1:
            return number if number < 1 else "all"
        if number > 1 and number.is_integer():
            return int(number)
    raise InputError(
        f"should be a count of rows, a share between 0 and 1, or all, not {value!r:.40}. Write "
        "decimals with a point, and thousands without a separator."
    )


def row_count(size: int | float | str, available: int) -> int:
    """Return the number of rows that a count, a share or "all" stands for."""
    if isinstance(size, str):
        return available
    return size if isinstance(size, int) else round(size * available)


def _word_or(word: str, least: float, kind: type) -> BeforeValidator:
    def check(value: Any) -> Any:
        if value is None or str(value).casefold() in (word, "none"):
            return word
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else -1
        if not least <= number < 1e9 or kind(number) != number:
            whole = "whole " * (kind is int)
            raise InputError(
                f"should be {word} or a {whole}number from {least}, not {value!r:.40}."
            )
        return kind(number)

    return BeforeValidator(check)


class Faults(BaseModel):
    """The conditions of one run on a user's table. The defaults leave the table as it is."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    train_size: Annotated[int | float | str, BeforeValidator(_size)] = Field(
        "all", description="training rows, all classes together"
    )
    imbalance: Annotated[float | str, _word_or("natural", 1, float)] = Field(
        "natural", description="largest training class over the smallest"
    )
    label_noise: float = Field(
        0.0, ge=0, le=1, description="share of training labels changed to another class"
    )
    missing: float = Field(
        0.0, ge=0, le=0.99, description="share of predictor cells blanked, in training and test"
    )
    noise_features: int = Field(0, ge=0, description="added columns of standard normal noise")
    test_offset: float = Field(
        0.0, ge=0, le=1e6, description="drift of the test rows, in standard deviations"
    )
    test_noise: float = Field(
        0.0, ge=0, le=1e6, description="noise on the test rows, in standard deviations"
    )
    dependence: Literal["none", "sum-of-others"] = Field(
        "none", description="whether each predictor is replaced by the sum of the others"
    )
    deflected_rows: float = Field(0.0, ge=0, le=1, description="share of test rows deflected")
    deflected_variables: Annotated[int | str, _word_or("all", 0, int)] = Field(
        "all", description="numeric predictors deflected"
    )
    deflection: Literal["toward", "away"] = Field(
        "away", description="toward the row's own class mean, or away to the nearest other"
    )
    deflection_amount: float = Field(
        0.25, ge=0, le=0.999, description="share of the way that a deflected value moves"
    )


class Settings(Faults):
    """The conditions of one run on simulated data. The defaults are clean normal data."""

    train_size: Annotated[int, BeforeValidator(lambda v: row_count(_size(v), _ALL_SIMULATED))] = (
        Field(_ALL_SIMULATED, ge=6, description="training rows, all classes together")
    )
    kurtosis: float = Field(3.0, le=MAX_KURTOSIS, description="kurtosis of the noise (normal is 3)")
    skewness: float = Field(0.0, ge=-100, le=100, description="skewness of the noise")
    correlation: float = Field(
        0.0, ge=-0.09, le=0.999, description="within-class correlation of all predictors"
    )
    deflected_variables: Annotated[int, BeforeValidator(lambda v: 9 if v == "all" else v)] = Field(
        9, ge=0, le=9, description="relevant variables deflected, of nine"
    )
