"""No result of a user's code is served once that code has changed."""

import importlib
import os
import runpy
import subprocess
import sys

import pytest

import spdoe
from spdoe import InputError
from spdoe.execution import worker
from spdoe.usercode.code import find_code
from spdoe.usercode.modules import changed_in, own_modules
from spdoe.usercode.objects import fingerprint
from tests.helpers import call

BLUNT = """
from sklearn.naive_bayes import GaussianNB

SMOOTHING = {}
KNOBS = {{"smoothing": 0}}

class Blunt(GaussianNB):
    def fit(self, X, y):
        self.var_smoothing = SMOOTHING + KNOBS["smoothing"]
        return super().fit(X, y)
"""


@pytest.fixture
def small(small):
    return small | {"replicates": 2, "factors": {"train_size": [150, 45]}}


@pytest.fixture
def blunt(save, tmp_path, monkeypatch):
    """Write a module with this smoothing, and import it unless it has been."""

    def write(smoothing):
        save(BLUNT.format(smoothing), "blunt.py")
        return importlib.import_module("blunt")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield write
    del sys.modules["blunt"]


@pytest.mark.slow
@pytest.mark.parametrize("named", [True, False])
def test_editing_a_module_that_a_factory_needs_refits_just_that_classifier(
    named, small, save, tmp_path, monkeypatch
):
    def refitted(smoothing):
        save(
            "from sklearn.naive_bayes import GaussianNB\ndef make(): return "
            f"GaussianNB(var_smoothing={smoothing})\n",
            f"{module}.py",
        )
        importlib.invalidate_caches()
        factory = (
            "models.py:build" if named else importlib.reload(importlib.import_module(module)).make
        )
        study = small | {"classifiers": {"mine": {"factory": factory}, "nb": "nb"}}
        calls = []
        screening = call("screen", save(study) if named else study, out=tmp_path / "out")
        result = screening.run(lambda done, _: calls.append(done))
        return calls[-1] - calls[0], result.results.query("classifier == 'mine'").raw_Brier.mean()

    module = f"helper_{named}"
    monkeypatch.syspath_prepend(tmp_path)
    save(f"def build():\n    from {module} import make\n    return make()\n", "models.py")
    (first, sharp), (same, _), (edited, blunt) = map(refitted, ("1e-9", "1e-9", "100.0"))
    assert (first, same, edited) == (12, 0, 4)
    assert blunt > sharp + 0.1


@pytest.mark.slow
def test_workers_that_wait_do_not_run_a_module_as_it_was(small, blunt):
    def brier(module, jobs):
        study = small | {"classifiers": {"mine": module.Blunt()}}
        return spdoe.screen(study, jobs=jobs).results.raw_Brier.tolist()

    before = brier(blunt("1e-9"), 2)
    edited = importlib.reload(blunt("100.0"))
    assert before != brier(edited, 2) == brier(edited, 1)


@pytest.mark.slow
def test_workers_that_wait_do_not_run_a_namesake_from_another_folder(small, tmp_path, monkeypatch):
    def brier(folder, jobs):
        monkeypatch.syspath_prepend(folder)
        study = small | {"classifiers": {"mine": importlib.import_module("namesake").Blunt()}}
        found = spdoe.screen(study, jobs=jobs).results.raw_Brier.tolist()
        del sys.modules["namesake"]
        return found

    for folder, smoothing in (("sharp", 1e-9), ("blunt", 100.0)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "namesake.py").write_text(BLUNT.format(smoothing))
    worker.dismiss()
    sharp, blunt = tmp_path / "sharp", tmp_path / "blunt"
    assert brier(sharp, 2) != brier(blunt, 2) == brier(blunt, 1)


def test_a_module_that_was_edited_and_not_reloaded_is_refused(blunt):
    fingerprint(blunt("1e-9").Blunt())
    with pytest.raises(InputError, match=r"importlib.reload\(blunt\)"):
        fingerprint(blunt("100.0").Blunt())


def test_old_code_never_goes_by_the_digest_of_its_new_file(blunt):
    blunt("1e-9")
    module = blunt("100.0")
    assert fingerprint(module.Blunt()) != fingerprint(importlib.reload(module).Blunt())


#: Scripts that define ``own``. Their number is in the script, or else in a module ``depth_NAME``.
SCRIPTS = {
    "class": BLUNT + "own = Blunt()",
    "late": "def own():\n    from depth_late import DEPTH\n    return DEPTH",
    "named": "import importlib\ndef own(): return importlib.import_module('depth_named').DEPTH",
    "cached": "import functools\n@functools.cache\ndef depth(): return {}\n"
    "def own(): return depth()",
}
RUN_EACH = """
import runpy, sys
for script in sys.argv[1:]:
    print(runpy.run_path(script, run_name="__main__")["digest"])
"""


@pytest.fixture(scope="module")
def digests(tmp_path_factory):
    """Each script's digest here, in a new interpreter, and here again with another number."""

    def written(number):
        for name, body in SCRIPTS.items():
            (folder / f"script_{name}.py").write_text(f"{body.format(number)}\n{ending}")
            (folder / f"depth_{name}.py").write_text(f"DEPTH = {0 if '{}' in body else number}")
        return [str(folder / f"script_{name}.py") for name in SCRIPTS]

    def here(number):
        scripts = written(number)
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(folder)
            return [runpy.run_path(script, run_name="__main__")["digest"] for script in scripts]

    folder = tmp_path_factory.mktemp("scripts")
    ending = "from spdoe.usercode.objects import fingerprint\ndigest = fingerprint(own)"
    (runner := folder / "run_each.py").write_text(RUN_EACH)
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    there = subprocess.check_output(
        [sys.executable, runner, *written(3)], env=environment, text=True
    )
    return dict(zip(SCRIPTS, zip(here(3), there.split(), here(7), strict=True), strict=True))


@pytest.mark.slow
def test_a_scripts_own_class_keeps_its_digest_until_its_code_changes(digests):
    first, again, changed = digests["class"]
    assert first == again != changed


def test_a_module_named_to_import_module_counts_as_imported(save, tmp_path):
    def identity(value):
        save(f"DEPTH = {value}", "dynamic_depth.py")
        return find_code("models.py:build", tmp_path).identity()

    save("import importlib\ndef build(): importlib.import_module('dynamic_depth')", "models.py")
    assert identity(3) == identity(3) != identity(7)


@pytest.mark.parametrize(
    "line", ["from .depth import DEPTH", "from layout.depth import DEPTH", "from layout import *"]
)
def test_own_modules_count_wherever_python_finds_them(line, tmp_path, monkeypatch):
    def identity(value):
        (package / "depth.py").write_text(f"DEPTH = {value}")
        return find_code("layout.models.build", tmp_path).identity()

    (package := tmp_path / "src/layout").mkdir(parents=True)
    (package / "__init__.py").write_text("__all__ = ['depth']" * line.endswith("*"))
    (package / "models.py").write_text(f"{line}\ndef build(): ...")
    monkeypatch.syspath_prepend(package.parent)
    try:
        assert identity(3) == identity(3) != identity(7)
    finally:
        for name in ("layout", "layout.depth", "layout.models"):
            del sys.modules[name]


@pytest.mark.slow
@pytest.mark.parametrize("script", ["late", "named", "cached"])
def test_a_scripts_digest_follows_late_imports_and_cached_helpers(script, digests):
    first, again, changed = digests[script]
    assert first == again != changed


@pytest.mark.slow
@pytest.mark.parametrize("inside", [False, True])
def test_a_value_given_to_a_modules_constant_reaches_workers_and_store(
    inside, small, blunt, tmp_path
):
    def brier(jobs, out=None):
        study = small | {"classifiers": {"mine": module.Blunt()}}
        return spdoe.screen(study, jobs=jobs, out=out, report=False).results.raw_Brier.tolist()

    def put(value):
        if inside:
            module.KNOBS["smoothing"] = value
        else:
            module.SMOOTHING = value

    module = blunt("1e-9")
    before = brier(2, tmp_path / "out")
    put(100.0)
    assert before != brier(2, tmp_path / "out") == brier(1)
    put(0 if inside else 1e-9)
    assert brier(2) == before


def test_a_module_keeps_its_own_state_to_itself(blunt):
    module = blunt("1e-9\nloaded = False\ndef load():\n    global loaded\n    loaded = True")
    module.load()
    module.SMOOTHING = 2
    assert changed_in(own_modules(["blunt"])) == [("blunt", "SMOOTHING", 2)]
