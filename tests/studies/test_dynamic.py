import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import spdoe
from spdoe import InputError, SpdoeWarning
from spdoe.commands.dynamic.analysis import rates_after_choosing
from tests.helpers import CYCLE, call, cycles, limits, text_of


def run(study, **changes):
    return spdoe.dynamic(study | changes, jobs=1)


def of_table(table, **data):
    data = {"file": table, "target": "state", "time": "time"} | data
    return {"data": data, "cycle": CYCLE, "classifiers": ["lda"], "scalings": ["none"]}


@pytest.fixture(scope="module")
def table():
    return spdoe.simulate_series(cycles()).drop(columns="sequence")


@pytest.fixture(scope="module")
def in_order(table):
    return run(of_table(table))


@pytest.fixture
def b3(shared):
    data = {"file": shared / "data/b3.csv", "target": "phase", "time": "quarter"}
    return {"data": data, "cycle": [4, 1, 2, 3], "classifiers": ["lda"], "scalings": ["none"]}


def test_the_thesis_table_7_3(b3):
    b3["data"]["predictors"] = ["L", "LC"]
    errors = 100 * run(b3).errors.set_index("decoder").error
    assert (errors.et, errors.wet) == pytest.approx((47.32, 53.34), abs=0.005)
    assert errors.sop == pytest.approx(33.27, abs=1)


@pytest.mark.slow
def test_every_inner_loop_picks_the_two_predictors_that_the_thesis_found(b3):
    chosen = run(b3, best_predictors=2, decoders=["sop"]).summary["chosen"]["lda"]["predictors"]
    assert chosen["sop"] == [["L", "LC"]] * 6


@pytest.mark.parametrize("model", ["lda", "crake"])
def test_the_findings_of_section_7_6(b3, model):
    simulate = {"model": model, "sequences": 20}
    result = run(
        b3, simulate=simulate, classifiers=["lda", "crake"], validation="learn-validate-test"
    )
    assert result.summary["units"] == 36
    assert result.summary["hidden_markov"]["violated"] == (model == "crake")
    assert result.summary["best"]["classifier"] == model
    assert (result.summary["past"]["lda"]["verdict"] == "helped") == (model == "lda")


def test_given_parameters_are_those_of_the_series():
    stay = {"a": 0.5, "b": 0.9, "c": 0.75}
    series = spdoe.simulate_series(
        cycles(cycles=3000, stay=stay, sd=2, correlation=0.4, memory=0.5)
    )
    stays = (series.state == series.state.shift(-1)).groupby(series.state).mean()
    assert dict(stays) == pytest.approx(stay, abs=0.02)
    X = series[["x1", "x2"]]
    shocks = (X - 0.5 * X.shift()).dropna()
    assert_allclose(
        2 * shocks.groupby(series.state).mean(), [[0, 0], [1.5, 0], [0, 1.5]], atol=0.12
    )
    noise = shocks - shocks.groupby(series.state).transform("mean")
    assert_allclose(noise.cov(), 3 * np.array([[1, 0.4], [0.4, 1]]), atol=0.08)


def test_a_fitted_simulator_gives_back_the_moments_of_its_table():
    source = spdoe.simulate_series(cycles(cycles=1500, correlation=0.5)).drop(columns="sequence")
    drawn = spdoe.simulate_series(
        of_table(source) | {"simulate": {"model": "lda", "cycles": 1500}, "seed": 5}
    )
    for moment in (lambda g: g.mean(), lambda g: g.cov()):
        assert_allclose(
            *(moment(t.groupby("state")[["x1", "x2"]]) for t in (source, drawn)), atol=0.08
        )


@pytest.mark.parametrize("memory", [0, 0.7])
def test_only_a_series_with_memory_gets_the_hidden_markov_warning(memory):
    study = cycles(memory=memory, cycles=10)
    result = run(study, classifiers=["crake"], validation="learn-validate-test")
    assert ("hidden-markov" in limits(result)) == bool(memory)


def test_the_past_does_not_help_where_states_are_independent():
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.15
    frame = pd.DataFrame({"state": y, "x": rng.normal(y), "time": range(300)})
    assert run(of_table(frame), cycle=None).summary["past"]["lda"]["verdict"] != "helped"


def test_the_tables_agree_with_each_other(table):
    result = run(of_table(table))
    rows = result.predictions
    cycle = ((rows.state == "a") & (rows.state.shift() != "a")).cumsum()
    for decoder, error in result.errors.set_index("decoder").error.items():
        rates = (rows[decoder] != rows.state).groupby(cycle).mean()
        assert_allclose(
            result.cycles.query("decoder == @decoder and scaling == 'none'").error, rates
        )
        assert error == pytest.approx(rates.mean())
    assert rows.filter(like="p_").idxmax(axis=1).tolist() == ["p_" + state for state in rows.sop]
    assert_allclose(result.transitions.groupby("from").probability.sum(), 1)


STAMPS = {
    "iso": lambda t: (pd.Timestamp("2023-12-20") + pd.to_timedelta(t, "D")).dt.strftime("%Y-%m-%d"),
    **{
        form: lambda t, form=form: (
            pd.Timestamp("1999-12-20") + pd.to_timedelta(t, "D")
        ).dt.strftime(form)
        for form in ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%d.%m.%y %H:%M")
    },
    "quarters": lambda t: "Q" + (t % 4 + 1).astype(str) + " " + (1990 + t // 4).astype(str),
    "months": lambda t: (t % 12 + 1).astype(str) + "." + (1990 + t // 12).astype(str),
    "German": lambda t: (
        (t % 12).map(
            dict(
                enumerate(
                    [
                        "Jan",
                        "Feb",
                        "Mär",
                        "Apr",
                        "Mai",
                        "Jun",
                        "Jul",
                        "Aug",
                        "Sep",
                        "Okt",
                        "Nov",
                        "Dez",
                    ]
                )
            )
        )
        + " "
        + (1990 + t // 12).astype(str)
    ),
    "clock": lambda t: (8 + t // 6).astype(str) + ":" + (t % 6).astype(str) + "0",
    "packed": lambda t: (pd.Timestamp("2023-12-20") + pd.to_timedelta(t, "D")).dt.strftime(
        "%d%m%Y"
    ),
    "seconds": lambda t: (t - 9).astype(str) + " s",
    "counted": lambda t: "day " + t.astype(str),
    "decimals": lambda t: t / 4,
}


@pytest.mark.parametrize("form", STAMPS)
def test_rows_out_of_order_are_sorted_however_time_is_spelled(form, table, in_order, tmp_path):
    messy = table.assign(time=STAMPS[form](table.time), state=table.state.str.upper())
    messy.sample(frac=1, random_state=0).to_csv(
        tmp_path / "t.csv", sep=";", decimal=",", index=False
    )
    result = run(of_table(tmp_path / "t.csv"))
    assert_frame_equal(result.errors, in_order.errors)
    assert "out of time order" in repr(result)


def test_interleaved_sequences_are_kept_apart():
    both = spdoe.simulate_series(cycles(sequences=3, cycles=2))
    result = run(of_table(both.sort_values("time"), sequence="sequence"))
    expected = run(cycles(sequences=3, cycles=2), classifiers=["lda"], scalings=["none"])
    assert_frame_equal(result.errors, expected.errors)
    assert "out of time order" not in repr(result)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(state=t.state.mask(t.index == 1, "b")), r"row 3 breaks the cycle"),
        (
            lambda t: t.assign(time=t.time.mask(t.index == 5, 4)),
            "row 7, column 'time': the time '4' is also in row 6",
        ),
        (lambda t: t[t.state != "b"], "state 'b' is never seen"),
        (lambda t: t.assign(state=t.state.mask(t.index == 9, "d")), "row 11 has the state 'd'"),
        (
            lambda t: t[((t.state == "a") & (t.state.shift() == "c")).cumsum() < 3],
            "2 complete cycles",
        ),
        (
            lambda t: t.assign(time=t.time.mask(t.index == 3)),
            "row 5, column 'time': the time is missing",
        ),
        (
            lambda t: t[:6].assign(
                time=["2/1/2020", "1/2/2020", "1/3/2020", "3/1/2020", "4/1/2020", "1/4/2020"]
            ),
            "day or its month first",
        ),
    ],
)
def test_a_faulty_series_gets_its_row_or_cause(spoil, message, table, tmp_path):
    spoil(table).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=message):
        run(of_table(tmp_path / "t.csv"))


def test_a_gap_in_time_is_warned_of(table):
    with pytest.warns(SpdoeWarning, match="1 gap, the longest before row 20, of 51 usual"):
        run(of_table(table.assign(time=table.time + 50 * (table.time >= 20))))


@pytest.mark.slow
def test_text_gaps_and_a_failing_classifier_stop_nothing(table, tmp_path):
    messy = table.assign(
        x1=table.x1.mask(table.index % 7 == 0),
        shift=np.where(table.index % 2, "day", "night"),
        twin=table.x2,
    )
    study = of_table(messy) | {"classifiers": ["lda", "logistic", "crake"], "start": "unknown"}
    result = spdoe.dynamic(study, jobs=1, out=tmp_path, pdf=False)
    assert dict(result.errors.groupby("classifier").status.first()) == {
        "lda": "failed",
        "logistic": "ok",
        "crake": "ok",
    }
    assert "Singular covariance" in text_of(tmp_path)


@pytest.mark.slow
def test_the_example_and_its_report(cli, designs, tmp_path, pdf_pages):
    done = cli("dynamic", designs / "cycles.yaml", "--jobs", 1)
    assert "Using the past helped lda" in done.stdout
    folder = tmp_path / "reports/cycles"
    errors = pd.read_csv(folder / "errors.csv")
    assert (list(errors)[:4], len(errors)) == (["classifier", "scaling", "decoder", "error"], 31)
    assert "Using the past helped lda" in pdf_pages(folder / "report.pdf")[0]
    assert_allclose(spdoe.load(folder).errors.error, errors.error)


@pytest.mark.parametrize("form", ["%H:%M", "%I:%M %p"])
def test_a_clock_may_pass_midnight(form, table):
    times = pd.date_range("2024-01-01 22:00", periods=len(table), freq="5min").strftime(form)
    assert_frame_equal(run(of_table(table.assign(time=times))).errors, run(of_table(table)).errors)


def test_crake_leaves_out_a_set_point_and_says_so(table):
    plain, stepped = (
        run(of_table(t), classifiers=["crake"])
        for t in (table, table.assign(lot=table.index // 20))
    )
    assert_frame_equal(plain.errors, stepped.errors)
    assert "leaves out lot" in limits(stepped)["crake"]


@pytest.mark.slow
def test_noise_is_called_noise_and_the_lowest_error_is_the_lowest_shown():
    for seed in range(6):
        study = cycles(seed, means=dict.fromkeys(CYCLE, (0, 0)), cycles=12)
        result = run(study, classifiers=["lda"], scalings=["none"])
        past = result.summary["past"]["lda"]
        assert "no-signal" in limits(result)
        assert result.summary["best"]["error"] <= min(past["static"], past["sop"])


def test_the_error_to_expect_is_not_flattered_by_choosing_among_equal_rules():
    rates = np.random.default_rng(0).normal(0.3, 0.1, (300, 20, 8))
    assert rates.mean(axis=2).min(axis=1).mean() < 0.25
    assert np.mean(list(map(rates_after_choosing, rates))) == pytest.approx(0.3, abs=0.005)
    rates[0, 3] -= 1  # a clear winner keeps its own errors
    assert rates_after_choosing(rates[0]) == pytest.approx(rates[0, 3])


def test_spikes_neither_make_nor_hide_a_dependence():
    for memory in (0, 0.8):
        series = spdoe.simulate_series(cycles(memory=memory, cycles=12)).drop(columns="sequence")
        series.loc[[52, 53, 90], ["x1", "x2"]] = 999
        assert run(of_table(series)).summary["hidden_markov"]["violated"] == bool(memory)


def test_an_unfinished_study_speaks_of_the_cycles_that_are_done(table, tmp_path):
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call("dynamic", of_table(table), out=tmp_path).run(stop)
    result = spdoe.load(tmp_path)
    assert f"2 of the {result.summary['units']} cycles" in limits(result)["unfinished"]
    shares = [
        table.state.iloc[start : start + rows].value_counts(normalize=True)
        for start, rows in sorted(
            {
                (r.first_row - result.cycles.first_row.min(), r.rows)
                for r in result.cycles.itertuples()
            }
        )
    ]
    commonest = 1 - pd.concat(shares, axis=1).fillna(0).mean(axis=1).max()
    assert result.summary["yardsticks"]["commonest"] == pytest.approx(commonest)
