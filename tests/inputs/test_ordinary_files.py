"""Files as other tools write them give the right table, or a message that names the cause."""

import gzip
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook

import spdoe
from spdoe.errors import InputError
from spdoe.inputs.dataset import load_dataset
from spdoe.inputs.keys import TableBlock
from spdoe.inputs.predictors import named_like_an_id
from tests.helpers import blobs, predictions

pytestmark = pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")

X = np.random.default_rng(0).normal(size=60).round(2)
Y = np.array(["a", "b"] * 30)


@pytest.fixture
def load(tmp_path):
    def read(content, name="t.csv", target="y", **keys):
        if isinstance(content, dict):
            content = pd.DataFrame({"x": X, "y": Y} | content).to_csv(index=False)
        if isinstance(content, Workbook):
            content.save(tmp_path / (name := "t.xlsx"))
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(TableBlock(file=name, target=target, **keys), tmp_path)

    return read


def column(data, name):
    return data.X[:, data.names.index(name)]


def warned(data):
    return " ".join(data.facts.warnings)


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_code_for_a_gap_matches_however_its_number_is_written(load):
    data = load({"z": ["-99.0", "-99", "-9.9e1", *X[3:]]}, na_values=["-99", "-1"])
    assert np.isnan(column(data, "z")).sum() == 3
    assert "No cell has the value '-1'," in warned(data)
    assert len(load({"y": ["-99.0", *Y[1:]]}, na_values=[-99]).y) == 59


def test_a_code_for_a_gap_matches_with_thousands_marks_and_in_single_precision(load):
    marked = load({"z": ["-9,999.00", "1,200.50", "3.25"] * 20}, na_values=[-9999])
    single = pd.DataFrame({"z": np.float32([-99.9, 1.5, 2] * 20), "y": Y}).to_parquet()
    for data in marked, load(single, "t.parquet", na_values=[-99.9]):
        assert np.isnan(column(data, "z")).sum() == 20
        assert "No cell has" not in warned(data)


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        (["1", "0", "1.0", "0.0"], ("0", "1")),
        (["True", "FALSE", "TRUE", "false"], ("False", "True")),
        (["1", "01", "1.1", "1.10"], ("01", "1", "1.1", "1.10")),
    ],
)
def test_equal_labels_are_one_class_but_codes_stay_apart(load, spellings, classes):
    assert load({"y": spellings * 15}, categorical="y").classes == classes


def test_a_test_file_may_spell_equal_values_otherwise(load, tmp_path):
    test = {"x": X[:4], "s": ["TRUE", "FALSE"] * 2, "c": list("pqrs"), "y": ["1.0", "0.0"] * 2}
    pd.DataFrame(test).to_csv(tmp_path / "test.csv", index=False)
    train = {"s": ["True", "False", "True"] * 20, "c": list("uvw") * 20, "y": [1, 0] * 30}
    data = load(train, test_file="test.csv")
    assert (data.classes, data.categories[1]) == (("0", "1"), ("False", "True"))
    assert "In 'c', 100% of the test file's values are not in the training rows" in warned(data)
    assert "In 's'" not in warned(data)


@pytest.mark.parametrize(
    "labels", [[">50K", "<=50K", ">50K.", "<=50K."], ["high risk", "low", "high_risk"]]
)
def test_labels_that_may_be_one_class_are_refused_unless_taken_as_written(load, labels):
    with pytest.raises(InputError, match="differ only in letter case, punctuation or spelling"):
        load({"y": (labels * 20)[:60]})
    assert set(load({"y": (labels * 20)[:60]}, categorical="y").classes) == set(labels)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["0", "1", "?"], 2),
        (["no", "yes", "NA"], 2),
        (["1", "2", "None"], 2),
        (["A+", "A-", "None"], 3),
    ],
)
def test_a_label_for_missing_is_no_class_beside_numbers_or_yes_and_no(load, labels, classes):
    data = load({"y": labels * 20})
    assert (len(data.classes), len(data.y)) == (classes, 20 * classes)
    assert ("20 rows have no class" in warned(data)) == (classes == 2)
    assert len(load({"y": labels * 20}, categorical="y").classes) == 3


def test_a_merged_cell_fills_its_rows_but_a_merged_title_or_header_does_not(load):
    book = workbook(["Trial 3"], ["dose", "x", "y"], [], *zip([None] * 60, X, Y, strict=True))
    for area in ("A1:C1", "A2:A3", "B2:B3", "C2:C3", "A4:A33", "A34:A63"):
        book.active.merge_cells(area)
    book.active["A4"], book.active["A34"] = 1, 2
    assert column(load(book), "dose").tolist() == [1] * 30 + [2] * 30


def test_a_formula_without_a_saved_value_is_named_unless_its_column_is_dropped(load):
    book = workbook(["x", "twice", "y"], *zip(X, ["=A2*2"] * 60, Y, strict=True))
    with pytest.raises(InputError, match="row 2, column 'twice': its formula has no saved value"):
        load(book)
    assert load(book, drop=["twice"]).names == ("x",)


def test_cells_of_many_lines_and_very_long_ones_are_read(load):
    notes = ["fever, cough, rash\nbetter, sent home, no drugs", "x" * 300_000, "ok"]
    assert set(load({"note": notes * 20}).categories[1]) == set(notes)


def test_a_file_without_a_header_is_recognised_and_can_be_read(load):
    text = pd.DataFrame({"x": X, "n": np.arange(60) % 7, "y": Y}).to_csv(index=False, header=False)
    with pytest.raises(InputError, match="seems to have no header"):
        load(text, target="3")
    assert_array_equal(column(load(text, target="3", header_row=0), "1"), X)
    assert load(f"0,1,2\n{text}", target="2").names == ("0", "1")
    assert load(f"400,410.5,y\n{text}").names == ("400", "410.5")


def test_the_row_names_of_r_are_dropped_but_a_stray_decimal_comma_is_not_taken_for_them(load):
    rows = "".join(f'"{7 * n + 3}"\t{X[n]}\t"{Y[n]}"\n' for n in range(60))
    assert_array_equal(load(f'"x"\t"y"\n{rows}').X.ravel(), X)
    with pytest.raises(InputError, match="ragged"):
        load("x,y\n" + "".join(f"{3 * n},5,{Y[n]}\n" for n in range(60)))


def test_codes_that_are_mostly_digits_are_text_but_a_few_slips_are_errors(load):
    tickets = [f"AB {n}" if n % 4 == 0 else str(100 + n) for n in range(30)] * 2
    data = load({"ticket": tickets})
    assert len(data.categories[1]) == 30
    assert "mixes numbers with other values" in warned(data)
    with pytest.raises(InputError, match="'about 3' is not a number"):
        load({"n": ["about 3", *range(59)]})


def test_per_cents_beside_bare_numbers_are_refused(load):
    assert_allclose(column(load({"p": ["62%", "0", "5 %"] * 20}), "p")[:3], [0.62, 0, 0.05])
    with pytest.raises(InputError, match="has a % sign and other cells, such as '14', have none"):
        load({"p": ["14", "62%"] * 30})


def test_per_cents_in_one_file_need_the_same_unit_in_the_other(load, tmp_path):
    train = {"p": ["62%", "40%", "5%"] * 20}
    (tmp_path / "test.csv").write_text("x,p,y\n1,0.62,a\n2,0.4,b\n")
    assert_allclose(column(load(train, test_file="test.csv"), "p")[-2:], [0.62, 0.4])
    (tmp_path / "test.csv").write_text("x,p,y\n1,62,a\n2,40,b\n")
    with pytest.raises(InputError, match="'p' has bare numbers here, but per cents in"):
        load(train, test_file="test.csv")


def test_a_spreadsheets_numbers_for_dates_are_dates(load):
    days = 45_000 + np.arange(60) // 3 * 7
    assert load({"order_date": days, "salary": days}).names == ("x", "salary")


def test_accountants_negative_numbers_are_read(load):
    cells = ["(2.50)", "$(1,200.00)", "($3)", "4.25-", "7.5"]
    assert column(load({"m": cells * 12}), "m")[:5].tolist() == [-2.5, -1200, -3, -4.25, 7.5]


def test_durations_are_seconds(load):
    cells = ["1:02:03", "59:30", "0 days 00:00:01.5", "2 days, 1:00:00", ""]
    assert_array_equal(column(load({"t": cells * 12}), "t")[:5], [3723, 3570, 1.5, 176_400, np.nan])
    book = workbook(["t", "y"], *((timedelta(minutes=50 * n), Y[n]) for n in range(60)))
    assert_allclose(load(book).X.ravel(), 3000 * np.arange(60))


@pytest.mark.parametrize("header", ["", "Unnamed: 0"])
def test_a_shuffled_index_is_dropped(load, header):
    index = np.random.default_rng(0).permutation(500)[:60]
    table = pd.DataFrame({"x": X, "y": Y}, index)
    assert load(table.to_csv(index_label=header)).names == ("x",)


def test_names_of_ids_are_told_from_names_of_measurements():
    ids = (
        "RowNumber row_ids rownames PassengerId customerid ID id_patient Row# USER_ID rowIndex No."
    )
    assert all(map(named_like_an_id, ids.split()))
    assert not any(map(named_like_an_id, ["humid", "Acid", "paid", "number of rooms", "arrow"]))


def test_a_name_that_may_be_a_measurements_marks_an_id_only_if_its_values_are_distinct(load):
    assert len(load({"body mass index": 18 + np.arange(60) % 17}).names) == 2
    index = {"index": np.arange(60) // 2 * 50 + np.arange(60)}
    assert (load(index).names, load(index, numeric="index").names) == (("x",), ("x", "index"))


@pytest.mark.parametrize(
    ("values", "leaks"),
    [
        (X + 9 * (Y == "a"), True),
        (np.where(Y == "a", X, np.nan), True),
        (np.where(Y == "a", ["p", "p", "q"] * 20, "r"), True),
        (X + 2 * (Y == "a"), False),
    ],
)
def test_a_column_that_alone_gives_the_class_away_is_named(load, values, leaks):
    assert ("'z' gives the class away" in warned(load({"z": values}))) is leaks


def test_score_pairs_rows_by_their_ids():
    first = predictions().assign(row_ids=np.arange(90) + 1)
    second = predictions(seed=1).assign(row_ids=first.row_ids)
    shuffled = second.sample(frac=1, random_state=0)
    p = [spdoe.score([first, b], "y", jobs=1).pairs.p.tolist() for b in (second, shuffled)]
    assert p[0] == p[1]


def test_score_pairs_rows_by_a_frames_index_and_refuses_other_ids():
    first, second = (predictions(seed=seed).set_axis(np.arange(90) * 3 + 1) for seed in (0, 1))
    shuffled = second.sample(frac=1, random_state=0)
    p = [spdoe.score([first, b], "y", jobs=1).pairs.p.tolist() for b in (second, shuffled)]
    assert p[0] == p[1]
    with pytest.raises(InputError, match="different IDs"):
        spdoe.score([first.assign(id=first.index), second.assign(id=first.index + 900)], "y")


def test_a_run_sheets_durations_are_seconds_and_an_unused_code_is_pointed_out():
    sheet = pd.DataFrame({"A": [-1, 1] * 2, "y": ["1:00", "2:00", "1:02", "2:02"]})
    plan = {"factors": {"A": [-1, 1]}, "responses": ["y"], "data": {"na_values": ["lost"]}}
    with pytest.warns(spdoe.SpdoeWarning, match="No cell has the value 'lost'"):
        assert_allclose(spdoe.analyze(plan, sheet).coefficients.coefficient, [91, 30])


def test_arff_may_have_its_first_quotes_after_the_first_row(load):
    head = "@relation t\n@attribute town {Ulm,'Bad Ems'}\n@attribute y {a,b}\n@data\n"
    data = load(head + "Ulm,a\n'Bad Ems',b\nUlm,b\n'Bad Ems',a\n" * 15, "t.arff")
    assert [data.categories[0][int(n)] for n in data.X.ravel()] == ["Ulm", "Bad Ems"] * 30


def test_a_run_sheets_quoted_commas_are_ambiguous(tmp_path):
    (path := tmp_path / "s.csv").write_text('A,y\n-1,"4,502"\n1,"5,384"\n-1,"4,489"\n1,"5,438"\n')
    plan = {"factors": {"A": [-1, 1]}, "responses": ["y"]}
    with pytest.raises(InputError, match="Set decimal"):
        spdoe.analyze(plan, path)
    slope = spdoe.analyze(plan | {"data": {"decimal": "comma"}}, path).coefficients.coefficient[1]
    assert slope == pytest.approx((5.384 + 5.438 - 4.502 - 4.489) / 4)


def test_settings_in_another_unit_than_the_plans_are_converted_or_refused():
    sheet = pd.DataFrame({"conc": [0.05, 0.15] * 3, "y": [1, 3, 1.1, 3.1, 0.9, 2.9]})
    plan = {"factors": {"conc": {"levels": [5, 15], "unit": "%"}}, "responses": ["y"]}
    assert spdoe.analyze(plan, sheet).predict({"conc": 10}).predicted[0] == pytest.approx(2)
    with pytest.raises(InputError, match="every 'conc' lies outside its levels"):
        spdoe.analyze(plan | {"factors": {"conc": [5, 15]}}, sheet)


def test_parquet_arff_and_gzip_give_the_table_that_csv_gives(load):
    table = pd.DataFrame({"x": [np.nan, *X[1:]], "town": ["Köln", "Ulm", None] * 20, "y": Y})
    text = table.to_csv(index=False)
    head = (
        "@relation t\n@attribute x numeric\n@attribute town {Köln,Ulm}\n@attribute y {a,b}\n@data\n"
    )
    files = {
        "t.csv.gz": gzip.compress(text.encode()),
        "t.parquet": table.to_parquet(),
        "t.arff": head + table.to_csv(index=False, header=False, na_rep="?"),
    }
    for name, content in files.items():
        data = load(content, name)
        assert_array_equal(data.X, load(text).X)
        assert data.categories == {1: ("Köln", "Ulm")}
        with pytest.raises(InputError, match=r"cannot be read as|not a sound gzip|limit"):
            load(text, name)


@pytest.mark.slow
def test_polars_frames_and_arrays_give_what_a_dataframe_gives():
    table, keys = blobs(60), {"classifiers": "lda", "folds": 2, "repeats": 1, "jobs": 1}
    forms = (table, "y"), (pl.from_pandas(table).lazy(), "y"), (table.to_numpy(), "4")
    X = table.drop(columns="y")
    forms += (X, table.y), (X.to_numpy(), table.y.to_numpy()), (pl.from_pandas(X), list(table.y))
    assert len({spdoe.compare(*form, **keys).measures.Brier[0] for form in forms}) == 1


@pytest.mark.slow
def test_score_takes_the_array_of_predict_proba_with_the_classes_apart():
    truth, p = (Y == "b").astype(int), 1 / (1 + np.exp(-X - (Y == "b")))
    both, frame = np.column_stack([1 - p, p]), pd.DataFrame({"0": 1 - p, "1": p})
    for form in both, p, frame, pl.from_pandas(frame):
        assert spdoe.score(form, truth).measures.CR[0] == pytest.approx(np.mean((p > 0.5) == truth))
    # Named by its position, the first column would be taken for the class 1.
    with pytest.raises(InputError, match="An array has no column names"):
        spdoe.score(np.column_stack([both, truth]), "3")
    with pytest.raises(InputError, match="3 columns for 2 classes"):
        spdoe.score(np.column_stack([both, truth]), truth)


def test_classes_given_apart_must_fit_the_table():
    table = blobs(60)
    X, y = table.drop(columns="y"), table.y
    for rows, classes, text in (X, y[1:], "60 rows"), (table, y, "already"), (X, y[::-1], "index"):
        with pytest.raises(InputError, match=text):
            spdoe.compare(rows, classes)


@pytest.mark.slow
def test_every_built_in_copes_with_a_text_column_of_many_values():
    rng = np.random.default_rng(0)
    table = blobs(400, ("a", "b"), gap=1.8)
    town = rng.choice(40, 400, p=(shares := 1 / np.arange(1, 41)) / shares.sum())
    # A town lies in one land, so the indicators of the two columns are collinear.
    noisy = table.assign(town=[f"t{n}" for n in town], land=[f"l{n % 3}" for n in town])
    telling = table[["y"]].assign(sign=np.where(table.x1 > 0.9, "up", "down"))

    def rates(data, names="nb,qda,lda"):
        result = spdoe.compare(
            data, "y", classifiers=names, measures="CR", folds=4, repeats=1, jobs=1
        )
        return result.measures.groupby("classifier").CR.first()

    assert_allclose(rates(noisy), rates(table), atol=0.02)
    assert_allclose(rates(noisy, "knn,parzen"), rates(table, "knn,parzen"), atol=0.04)
    assert_allclose(rates(telling), np.mean((telling.sign == "up") == (table.y == "b")))
