"""Ten real tables with two classes, each split into training rows, a reference and a pool."""

from dataclasses import dataclass
from functools import cache

import pandas as pd

from benchmarks.real import read

TRAINING_ROWS, POOL_ROWS = 4000, 16_000


@dataclass(frozen=True)
class Table:
    package: str | None
    #: The column from which the class is made, and the condition for the positive class.
    target: str
    positive: str
    predictors: str
    reference_rows: int
    batch_rows: int
    #: The column of the time, and the bounds between periods. The first period is the past.
    time: str = ""
    bounds: tuple = ()
    #: Such a table is not to be used while the method is being developed.
    held_aside: bool = False


TABLES = {
    "flights": Table(
        None,
        "late",
        "late == 1",
        "carrier origin hour distance seats airport_delay_min temp humid wind_speed precip "
        "pressure visib",
        4000,
        4000,
        "date",
        ("2013-05", "2013-07", "2013-09", "2013-11"),
    ),
    "nassCDS": Table(
        "DAAG",
        "injSeverity",
        "injSeverity >= 3",
        "dvcat airbag seatbelt frontal sex ageOFocc yearVeh occRole deploy weight",
        3000,
        2000,
        "yearacc",
        (1999, 2000, 2001, 2002),
    ),
    "TV16": Table(
        "stevedata",
        "votetrump",
        "votetrump == 1",
        "age female collegeed racef famincr ideo pid7na bornagain lrelig lcograc lemprac",
        2000,
        2000,
    ),
    "gss_wages": Table(
        "stevedata",
        "educcat",
        "educcat in ['Bachelor', 'Graduate']",
        "realrinc age prestg10 childs occrecode wrkstat gender maritalcat",
        3000,
        3000,
        "year",
        (1991, 1998, 2004, 2012),
    ),
    "diamonds": Table(
        "ggplot2", "cut", "cut == 'Ideal'", "carat color clarity depth table price x y", 2000, 3000
    ),
    "wa_churn": Table(
        "modeldata",
        "churn",
        "churn == 'Yes'",
        "female senior_citizen partner tenure internet_service online_security tech_support "
        "contract paperless_billing payment_method monthly_charges total_charges",
        1500,
        1000,
    ),
    "HI": Table(
        "Ecdat",
        "whi",
        "whi == 'yes'",
        "whrswk hhi education race hispanic experience kidslt6 kids618 husby region",
        3000,
        3000,
        held_aside=True,
    ),
    "hotel_rates": Table(
        "modeldata",
        "total_of_special_requests",
        "total_of_special_requests > 0",
        "avg_price_per_room lead_time stays_in_weekend_nights stays_in_week_nights adults children "
        "meal market_segment is_repeated_guest reserved_room_type booking_changes customer_type",
        2000,
        2000,
        "arrival_date",
        ("2017-01", "2017-03", "2017-05", "2017-07"),
        held_aside=True,
    ),
    "lending_club": Table(
        "modeldata",
        "term",
        "term == 'term_60'",
        "funded_amnt int_rate verification_status annual_inc emp_length delinq_2yrs inq_last_6mths "
        "revol_util open_il_24m total_bal_il all_util num_il_tl",
        2000,
        1500,
        held_aside=True,
    ),
    "nlswork": Table(
        "sampleSelection",
        "union",
        "union == 1",
        "age race msp grade not_smsa south ind_code occ_code ttl_exp tenure hours wks_ue ln_wage",
        3000,
        2000,
        "year",
        (80, 83, 87, 88),
        held_aside=True,
    ),
}


@cache
def _rows(name):
    """Return the predictors with the class in y, and the number of each row's period."""
    table = TABLES[name]
    frame = read(table.package, name).dropna(subset=table.target).reset_index(drop=True)
    X = frame[table.predictors.split()]
    X = X.astype({column: float if X[column].dtype.kind in "if" else "str" for column in X})
    period = pd.Series(0, frame.index)
    for bound in table.bounds:
        period += frame[table.time] >= bound
    return X.assign(y=frame.eval(table.positive).astype(int)), period


def _split(name, rows, most_training, seed):
    rows = rows.sample(frac=1, random_state=seed, ignore_index=True)
    training = min(TRAINING_ROWS, most_training)
    end = training + TABLES[name].reference_rows
    return rows[:training], rows[training:end], rows[end:][:POOL_ROWS]


def random_split(name, seed):
    """Return training rows, a reference, and a pool from which batches are drawn."""
    rows = _rows(name)[0]
    return _split(name, rows, len(rows) // 4, seed)


def split_in_time(name, seed):
    """Return training rows and a reference from the past, and the rows of each later period."""
    rows, period = _rows(name)
    past = rows[period == 0]
    training, reference, _ = _split(name, past, len(past) - TABLES[name].reference_rows, seed)
    later = {bound: rows[period == i] for i, bound in enumerate(TABLES[name].bounds, 1)}
    return training, reference, later
