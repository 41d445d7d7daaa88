"""Load a fitted model from a file, with its library's own loader.

A model that does not follow scikit-learn's interface gets a `Predictor`, which only returns the
model's output for a DataFrame. To add a format, add its loader to `LOADERS`.
"""

import hashlib
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.exceptions import InconsistentVersionWarning

from spdoe.errors import FitError, InputError
from spdoe.evaluation.models.inspection import from_library, is_a
from spdoe.evaluation.models.schema import ColumnType, Schema
from spdoe.usercode.code import Code, cause_of
from spdoe.usercode.objects import code_behind

MAX_BYTES = 2 * 10**9
#: The packages whose types a skops file may hold, besides those that skops itself trusts.
_TRUSTED = (
    "sklearn.", "imblearn.", "lightgbm.", "xgboost.", "catboost.", "spdoe.estimators.",
    "numpy.dtype", "collections.OrderedDict", "collections.defaultdict",
)  # fmt: skip


class Predictor:
    """A model that returns probabilities, or else labels, and does not say what its classes are."""

    #: Whether the model numbers its classes from 0, so that one column of output is about class 1.
    numbered = False

    def __init__(self, model: Any) -> None:
        self.model = model

    def __call__(self, rows: Any) -> Any:
        return (self.model.load() if isinstance(self.model, Code) else self.model)(rows)


class _Booster(Predictor):
    numbered = True

    def __init__(self, booster: Any, objective: str) -> None:
        if not objective.startswith(("binary", "multi", "cross_entropy", "reg:logistic")):
            raise InputError(
                f"this booster has the objective {objective}, which gives no class probabilities. "
                "Write a function that returns them, and name that as file.py:name."
            )
        self.model, self.objective = booster, objective


class _LightGBM(_Booster):
    def __init__(self, booster: Any) -> None:
        super().__init__(booster, booster.dump_model(num_iteration=1).get("objective", "custom"))

    def __call__(self, rows: Any) -> Any:
        values = self.model.predict(rows, num_threads=1)
        # One against all gives each class its own probability.
        return values / values.sum(axis=1, keepdims=True) if "ova" in self.objective else values


class _XGBoost(_Booster):
    def __init__(self, booster: Any) -> None:
        (booster := booster.copy()).set_param({"nthread": 1})
        super().__init__(booster, json.loads(booster.save_config())["learner"]["objective"]["name"])

    def __call__(self, rows: Any) -> Any:
        matrix = import_module("xgboost").DMatrix(rows, enable_categorical=True, nthread=1)
        # XGBoost's scikit-learn models stop at the best round, and a bare Booster does not.
        notes = self.model.attributes()
        rounds = int(notes.get("best_iteration", -1)) + 1 if "scikit_learn" in notes else 0
        by_margin = self.objective == "multi:softmax"
        values = self.model.predict(matrix, by_margin, iteration_range=(0, rounds))
        return softmax(values, axis=1) if by_margin else values


class _CatBoost(Predictor):
    def __init__(self, model: Any) -> None:
        if not len(model.classes_):
            raise InputError("this CatBoost model is not a classifier.")
        self.model = model

    def __call__(self, rows: Any) -> Any:
        values = self.model.predict(rows, prediction_type="Probability", thread_count=1)
        return pd.DataFrame(values, columns=self.model.classes_)


class _Onnx(Predictor):
    numbered, runs_on = True, ("onnxruntime",)

    def __init__(self, content: bytes) -> None:
        self.__setstate__({"content": content})
        inputs = self._session.get_inputs()
        if len(inputs) == 1 and (width := inputs[0].shape[-1]) != 1:
            count = width if isinstance(width, int) else None
            numbers = range(0 if "string" in inputs[0].type else count or 0)
            self.schema = Schema(count=count, types=dict.fromkeys(numbers, "number"))
        else:
            types: dict[Any, ColumnType] = {
                part.name: "text" if "string" in part.type else "number" for part in inputs
            }
            self.schema = Schema(tuple(types), types=types)

    def __getstate__(self) -> dict[str, Any]:
        return {"content": self.content, "schema": self.schema}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        runtime, self.content = _library("onnxruntime", "onnx"), state["content"]
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = runtime.InferenceSession(self.content, options, ["CPUExecutionProvider"])

    def __call__(self, rows: Any) -> Any:
        inputs, table = self._session.get_inputs(), pd.DataFrame(rows)
        feed = {}
        for j, part in enumerate(inputs):
            kind = part.type.removeprefix("tensor(").removesuffix(")")
            kind = {"float": "float32", "string": "object"}.get(kind, kind)
            values = _cast(table if len(inputs) == 1 else table.iloc[:, [j]], kind, part.name)
            feed[part.name] = values.ravel() if len(part.shape) == 1 else values
        outputs = self._session.run(None, feed)
        # The labels come first, and the probabilities are an array or a mapping for each row.
        tables = [pd.DataFrame(output) for output in outputs]
        return next((t for t in tables if t.dtypes.iloc[0].kind == "f"), tables[0]).pipe(
            lambda t: t if any(isinstance(output, list) for output in outputs) else t.to_numpy()
        )


class _PythonFunction(Predictor):
    """A model in MLflow's general form, which checks its input against its signature."""

    runs_on = ("mlflow",)

    def __init__(self, folder: Path) -> None:
        self.__setstate__({"folder": folder.absolute()})
        signature = self._loaded.metadata.get_input_schema()
        self._types = {}
        if signature and not signature.is_tensor_spec() and signature.has_input_names():
            self._types = {part.name: getattr(part.type, "name", "") for part in signature.inputs}
            kinds: dict[str, ColumnType] = dict.fromkeys(_MLFLOW_NUMBERS, "number")
            kinds["string"] = "text"
            types: dict[Any, ColumnType] = {
                n: kinds[t] for n, t in self._types.items() if t in kinds
            }
            self.schema = Schema(tuple(self._types), types=types)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loaded"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._loaded = _mlflow("pyfunc").load_model(str(state["folder"]))

    def __call__(self, rows: Any) -> Any:
        for name, kind in self._types.items():
            if kind in _MLFLOW_NUMBERS:
                rows[name] = _cast(rows[[name]], _MLFLOW_NUMBERS[kind], name).ravel()
        return self._loaded.predict(rows)


_MLFLOW_NUMBERS = {"integer": "int32", "long": "int64", "float": "float32", "double": "float64"}


def _cast(table: pd.DataFrame, kind: str, name: str) -> np.ndarray:
    """Give values the one type that an input takes. Raise if that would change them."""
    if kind == "object":
        return table.astype(object).where(table.notna(), "nan").to_numpy(object)
    if np.dtype(kind).kind == "f":
        with np.errstate(over="ignore"):
            return table.to_numpy(float, na_value=np.nan).astype(kind)
    values = (
        table.to_numpy(object, na_value=None) if table.isna().any(axis=None) else table.to_numpy()
    )
    with np.errstate(all="ignore"):
        if table.isna().any(axis=None) or ((cast := values.astype(kind)) != values).any():
            raise FitError(
                f"The model's input '{name}' has the type {kind}, which cannot hold this."
            )
    return cast


def only_predicts(value: Any) -> bool:
    """Tell whether an object is a model that cannot be trained, such as a Booster."""
    predicts = hasattr(value, "predict") or hasattr(value, "predict_proba")
    onnx = is_a(value, "ModelProto") or is_a(value, "InferenceSession")
    return not isinstance(value, type) and (onnx or (predicts and not hasattr(value, "fit")))


def adapted(model: Any) -> Any:
    """Return a model that follows scikit-learn's interface, or else a `Predictor` for it."""
    if is_a(model, "Booster") and from_library(model, "lightgbm", "xgboost"):
        return _LightGBM(model) if from_library(model, "lightgbm") else _XGBoost(model)
    if type(model).__name__ == "CatBoost":
        return _CatBoost(model)
    if is_a(model, "ModelProto"):
        return _Onnx(model.SerializeToString())
    if is_a(model, "InferenceSession"):
        return _Onnx(model._model_bytes or Path(model._model_path).read_bytes())
    if isinstance(model, Predictor | type) or hasattr(model, "predict_proba"):
        return model
    known = ("classes_", "decision_function", "__sklearn_tags__")
    if hasattr(model, "predict") and not any(hasattr(model, name) for name in known):
        return Predictor(model.predict)
    return Predictor(model) if callable(model) and not hasattr(model, "predict") else model


def _library(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise InputError(
            f"this needs the package {package}. Run: pip install "
            f"{package}, or install spdoe with the extra [{extra}]."
        ) from None


def _mlflow(module: str) -> Any:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    return _library(f"mlflow.{module}", "mlflow")


def _load_lightgbm(path: Path) -> Any:
    return _library("lightgbm", "lightgbm").Booster(model_file=path)


def _load_xgboost(path: Path) -> Any:
    if re.search(rb'"(oblivious_trees|ctr_data|features_info)"', _start_of(path)):
        return _library("catboost", "catboost").CatBoost().load_model(str(path), "json")
    return _library("xgboost", "xgboost").Booster(model_file=bytearray(path.read_bytes()))


def _load_catboost(path: Path) -> Any:
    catboost = _library("catboost", "catboost")
    _CatBoost(catboost.CatBoost().load_model(str(path)))
    # The classifier also knows the threshold that was saved with it.
    return catboost.CatBoostClassifier().load_model(str(path))


def _load_skops(path: Path) -> Any:
    skops = _library("skops.io", "skops")
    types = skops.get_untrusted_types(file=path)
    if others := [name for name in types if not name.startswith(_TRUSTED)]:
        raise InputError(
            f"it holds {', '.join(others[:5])}, which skops does not trust. If you do, load it in "
            "Python with skops.io.load(file, trusted=[...]), and pass the model itself."
        )
    return skops.load(path, trusted=types)


def _load_mlflow(folder: Path) -> Any:
    """Load a library's own model if the folder has one, since only that gives probabilities."""
    if not (folder / "MLmodel").is_file():
        raise InputError("this folder has no file MLmodel. Name the folder that MLflow saved.")
    flavours = _mlflow("models").Model.load(str(folder)).flavors
    for name in ("sklearn", "lightgbm", "xgboost", "catboost", "onnx"):
        if name in flavours:
            _library("onnxruntime" if name == "onnx" else name, name)
            return _mlflow(name).load_model(str(folder))
    return _PythonFunction(folder)


#: The loader of each format, by a file's ending. A folder is MLflow's.
LOADERS: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), joblib.load),
    ".txt": _load_lightgbm,
    ".json": _load_xgboost,
    ".ubj": _load_xgboost,
    ".cbm": _load_catboost,
    ".onnx": lambda path: _Onnx(path.read_bytes()),
    ".skops": _load_skops,
}
#: How the files begin that people also save under other endings, such as .bin and .model.
_SIGNATURES = {b"tree": ".txt", b"{": ".json", b"CBM1": ".cbm", b"\x80": ".pkl"}


def names_a_model(value: Any, folder: Path = Path()) -> bool:
    """Tell whether a value is the path of a fitted model, and not a name of a class or function."""
    if not isinstance(value, str | os.PathLike):
        return False
    path = folder / Path(value).expanduser()
    if path.suffix not in ("", ".py") and os.path.isfile(path):
        return True
    return path.suffix.casefold() in LOADERS or os.path.isfile(path / "MLmodel")


@dataclass(frozen=True)
class Loaded:
    model: Any
    #: A digest of the files, and of the user's modules that the model needs.
    digest: str
    #: If a library saved it in another version, a phrase that names both.
    versions: str


def load_model(path: Path, folder: Path) -> Loaded:
    """Load a model. Modules that it needs may lie beside it, or in the study's ``folder``."""
    digest = hashlib.sha256()
    try:
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        files = [f for f in files if not f.is_dir() and "__pycache__" not in f.parts]
        if sum(file.stat().st_size for file in files) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of 2 GB for a model.")
        for file in files:
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    sys.path += {str(place.absolute()) for place in (folder, path.parent)} - set(sys.path)
    loader = _load_mlflow if path.is_dir() else _loader_of(path)
    with _other_versions() as saved_by:
        try:
            model = adapted(loader(path))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{path}: cannot be loaded: {cause_of(error, None)}. "
                f"{_remedy(error, loader, saved_by() or _saved_by(path))}."
            ) from None
        digest.update(code_behind(model).encode())
        return Loaded(model, digest.hexdigest(), saved_by())


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1 << 20)


def _loader_of(path: Path) -> Callable[[Path], Any]:
    start = _start_of(path)
    by_content = (suffix for mark, suffix in _SIGNATURES.items() if start.startswith(mark))
    return LOADERS.get(next(by_content, path.suffix.casefold()), joblib.load)


@contextmanager
def _other_versions() -> Iterator[Callable[[], str]]:
    """Catch the libraries' warnings that another version saved a model, and yield their wording."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")

        def saved_by() -> str:
            for message in (warning.message for warning in caught):
                if isinstance(message, InconsistentVersionWarning):
                    return _versions(message.original_sklearn_version)
                if "older version of XGBoost" in " ".join(str(message).split()):
                    return f"an older XGBoost, and this is {sys.modules['xgboost'].__version__}"
            return ""

        yield saved_by


def _versions(saved: str) -> str:
    here = version("scikit-learn")
    return "" if saved == here else f"scikit-learn {saved}, and this is {here}"


def _saved_by(path: Path) -> str:
    """Find scikit-learn's version in a pickle that failed before it could give a warning."""
    content = path.read_bytes() if path.is_file() else b""
    found = re.search(rb"_sklearn_version.{1,12}?(\d+\.\d+(\.\d+)?)", content, re.DOTALL)
    return _versions(found[1].decode()) if found else ""


def _remedy(error: BaseException, loader: Any, versions: str) -> str:
    if "__main__" in str(error):
        return "Move that class or function from the script into a module, and save it again"
    package = str(getattr(error, "name", None) or "").partition(".")[0]
    if isinstance(error, ImportError) and package not in sys.modules:
        return "Install the package that it was made with, or put that module beside it"
    if versions:
        return f"It was saved by {versions}. Install that version, or save it again with this one"
    if isinstance(error, ImportError | AttributeError):
        return "Another version of that package saved it. Install that one, or save it again"
    if loader is joblib.load:
        others = ", ".join(suffix for suffix in LOADERS if LOADERS[suffix] is not joblib.load)
        return f"It must be a file that joblib.dump or pickle.dump wrote, or one of {others}"
    return "Is it a model that its library saved in this format"
