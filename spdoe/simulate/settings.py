"""The data conditions that a study can fix or vary. Each field is one setting of the study file."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from spdoe.simulate.johnson import MAX_KURTOSIS


class Settings(BaseModel):
    """The conditions of one run. The defaults are clean normal data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    train_size: int = Field(1000, ge=6, description="training rows, all classes together")
    kurtosis: float = Field(3.0, le=MAX_KURTOSIS, description="kurtosis of the noise (normal is 3)")
    skewness: float = Field(0.0, ge=-100, le=100, description="skewness of the noise")
    dependence: Literal["none", "sum-of-others"] = Field(
        "none", description="whether each predictor is replaced by the sum of the others"
    )
    correlation: float = Field(
        0.0, ge=-0.09, le=0.999, description="within-class correlation of all predictors"
    )
    deflected_rows: float = Field(0.0, ge=0, le=1, description="share of test rows deflected")
    deflected_variables: int = Field(
        9, ge=0, le=9, description="relevant variables deflected, of nine"
    )
    deflection: Literal["toward", "away"] = Field(
        "away", description="toward the row's own class mean, or away to the nearest other"
    )
    deflection_amount: float = Field(
        0.25, ge=0, le=0.999, description="share of the way that a deflected value moves"
    )
