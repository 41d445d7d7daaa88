import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spdoe import InputError
from spdoe.commands.screen.study import Study
from spdoe.starter.examples import command_for, examples
from tests.helpers import prepared

GOOD = """\
title: A study
replicates: 2
data: {simulate: garczarek}
design: {type: plackett-burman}
factors:
  TO: {sets: train_size, levels: [1000, 100]}
  K:
    sets: kurtosis
    levels: [2.7, 5.0]
fixed: {skewness: 0.5}
classifiers:
  - lda
  - nb
analysis: {model: linear}
"""

MISTAKES = [
    ("replicates:", "replicats:", 2, "Did you mean 'replicates'"),
    ("replicates: 2", "replicates: 0", 2, "greater than or equal to 1"),
    ("replicates: 2", "replicates: true", 2, "should be a number"),
    ("replicates: 2", "replicates: 2.5", 2, "whole number"),
    ("replicates: 2", "replicates: 9000000", 2, "limit is 10,000,000"),
    ("replicates: 2", "title: again", 2, "duplicate key"),
    ("garczarek", "garzarek", 3, "Did you mean 'garczarek'"),
    ("garczarek", "garczarek, test_size: 1e13", 3, "memory"),
    ("garczarek}", "garczarek", 4, "from line 3"),
    ("plackett-burman", "placket", 4, "Did you mean 'plackett-burman'"),
    ("plackett-burman", "plackett-burman, alpha: 2", 4, "does not apply"),
    ("plackett-burman", "plackett-burman, generator: '++++'", 4, "orthogonal"),
    ("plackett-burman", "plackett-burman, runs: 70000", 4, "limit is 65,536"),
    ("plackett-burman", "plackett-burman, fold_over: [T0]", 4, "Did you mean 'TO'"),
    ("plackett-burman", "central-composite, center: 70000", 4, "limit is 65,536"),
    ("plackett-burman", "central-composite", 6, "alpha: inscribed"),
    ("train_size", "trainsize", 6, "Did you mean 'train_size'"),
    ("[1000, 100]", "[1000]", 6, "at least 2"),
    ("[1000, 100]", "[100, 100]", 6, "repeat"),
    ("[1000, 100]", "[1000, 100, 10]", 6, "two levels"),
    ("[1000, 100]", "[1000000000000, 100]", 6, "memory"),
    ("  TO:", "  run:", 6, "Rename it"),
    ("  TO:", "\tTO:", 6, "not tabs"),
    ("train_size, levels: [1000, 100]", "deflection, levels: [toward, away]", 6, "no effect"),
    ("[2.7, 5.0]", "[1.2, 5.0]", 7, "must exceed skewness² + 1 = 1.25"),
    ("sets: kurtosis", "sets: skewness", 8, "also set by `fixed`"),
    ("levels: [2.7", "level: [2.7", 9, "Did you mean 'levels'"),
    ("[2.7, 5.0]", "[2,7, 5,0]", 7, "decimals with a point"),
    ("[2.7, 5.0]", "[.nan, 5.0]", 9, "finite"),
    ("skewness: 0.5", "skewnes: 0.5", 10, "Did you mean 'skewness'"),
    ("skewness: 0.5", "skewness: 0,5", 10, "decimals with a point"),
    ("skewness: 0.5", "deflected_rows: 40%", 10, "share from 0 to 1"),
    ("skewness: 0.5", "deflected_variables: 10", 10, "less than or equal to 9"),
    ("- nb", "- nbb", 13, "Did you mean 'nb'"),
    ("- nb", "- LDA", 12, "twice"),
    ("- nb", "- bayes: nb", 13, "reference's"),
    ("- nb", "- q: {class: qda, params: {shrink: 0.1}}", 13, "Did you mean 'shrinkage'"),
    ("- nb", "- q: {class: qda, params: {shrinkage: 2}}", 13, "from 0 to 1"),
    ("model: linear", "model: quadratic", 14, "central-composite"),
    ("model: linear", "model: [TO, 'TO:X']", 14, "unknown factor 'X'"),
    ("model: linear", "errors: pool", 14, "Did you mean 'pooled'"),
    ("factors:", "fixed:", 10, "duplicate key"),
    ("title: A study", "title: !!python/object/apply:os.getcwd []", 1, "not valid YAML"),
]


@pytest.mark.parametrize(("old", "new", "line", "remedy"), MISTAKES)
def test_a_mistake_exits_2_with_file_line_and_remedy(cli, save, tmp_path, old, new, line, remedy):
    path = save(GOOD.replace(old, new))
    outcome = cli("screen", path)
    assert outcome.exit_code == 2
    assert outcome.stderr.startswith(f"Error: {path}:{line}: ")
    assert remedy in outcome.stderr
    assert not (tmp_path / "reports").exists()


def laughs():
    lines = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 10)}]" for i in range(1, 9)]
    return "\n".join(["a0: &a0 [x]", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: the study file is empty"),
        ("# only a comment\n", "is empty"),
        ("- a list\n", "key: value"),
        ("title: x\n", "data: this key is required"),
        ("#" * 1_000_001, "limit of 1 MB"),
        (laughs(), ":6: .* 100,000 nodes"),
        ("a: &a [*a]", "100,000 nodes"),
        ("a: " + "[" * 5000, "50 levels"),
        ("a: &a " + "[" * 30 + "]" * 30 + "\nb: " + "[" * 30 + "*a" + "]" * 30, ":2: .* 50 levels"),
    ],
    ids=range(9),
)
def test_empty_files_and_limits(save, text, message):
    with pytest.raises(InputError, match=message):
        prepared("screen", save(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it_is_the_same_study(save, tmp_path, encoding):
    text = GOOD.replace("A study", "Größe für Müller").replace("\n", "\r\n\r\n")
    for old, new in [("lda", "LDA"), ("plackett-burman", "Plackett Burman"), ("sets", "Sets")]:
        text = text.replace(old, new)
    path = tmp_path / "typed.yaml"
    path.write_bytes(text.replace("train_size", "Train-Size").encode(encoding))
    study = prepared("screen", path)[0]
    assert study.title == "Größe für Müller"
    assert study.cache_keys == prepared("screen", save(GOOD))[0].cache_keys


@pytest.mark.parametrize(
    "name", [n for n, text in examples().items() if command_for(text) == "screen"]
)
def test_the_stored_study_and_its_printed_file_repeat_each_example(designs, save, tmp_path, name):
    study = prepared("screen", designs / f"{name}.yaml", seed=5)[0]
    assert Study.from_json(study.kept_in(tmp_path).to_json()).found_in(tmp_path) == study
    for population in designs.glob(f"{name}.py"):
        shutil.copy(population, tmp_path)
    again = prepared("screen", save(study.text))[0]
    assert (again.cache_keys, again.terms, again.text) == (
        study.cache_keys,
        study.terms,
        study.text,
    )


def test_a_dict_may_hold_numpy_numbers_and_tuples(small):
    other = small | {"factors": small["factors"] | {"train_size": tuple(np.array([150, 45]))}}
    assert prepared("screen", other)[0].cache_keys == prepared("screen", small)[0].cache_keys


def test_uneven_levels_of_a_full_factorial_are_run_as_given(small):
    study = prepared("screen", small | {"factors": {"train_size": [30, 100, 1000]}})[0]
    assert study.plan.runs == ((30,), (100,), (1000,))
    assert study.terms == ((0,), (0, 0))


JUNK = st.recursive(
    st.sampled_from([None, True, -1, 0, 3, 0.5, 1e30, 10**30, "", "lda", "full", "A:B", "--+"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["type", "levels", "class", "model", 1]), inner, max_size=2
        )
    ),
    max_leaves=4,
)
PLACES = [
    *(f"design.{key}" for key in ("type", "runs", "generator", "generators", "alpha", "center")),
    *("design.fold_over", "design.resolution", "factors.K", "factors.kurtosis", "data.test_size"),
    *("fixed.skewness", "analysis.model", "measures", "classifiers", "seed", "title"),
    *("factors", "design", "data", "fixed", "reference"),
]


@pytest.mark.parametrize("place", PLACES)
@given(junk=JUNK, kind=st.sampled_from(["plackett-burman", "fractional", "central-composite"]))
def test_any_value_anywhere_gives_a_study_or_an_input_error(place, junk, kind):
    study = {
        "data": {"simulate": "garczarek"},
        "design": {"type": kind},
        "factors": {"train_size": [200, 100], "skewness": [0, 0.2]},
        "classifiers": ["lda"],
    }
    block, _, key = place.partition(".")
    study[block] = study.get(block, {}) | {key: junk} if key else junk
    try:
        outcome = prepared("screen", study)[0].text
    except InputError as error:
        outcome = str(error)
    assert outcome.startswith("study: ") or "classifiers" in outcome
