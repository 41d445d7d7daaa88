"""Load a model from a file that joblib or pickle wrote. Loading such a file runs code."""

import hashlib
import sys
from io import BytesIO
from pathlib import Path
from typing import Any

import joblib

from spdoe.errors import InputError
from spdoe.usercode.code import cause_of
from spdoe.usercode.objects import code_behind

SUFFIXES = (".pkl", ".pickle", ".joblib")
MAX_BYTES = 2 * 10**9


def load_pickle(path: Path, folder: Path) -> tuple[Any, str]:
    """Return the object, and a digest of the file and of the user's modules that it needs.

    Those modules may lie beside the file, or in the study's ``folder``.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of 2 GB for a model.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    sys.path += {str(place.absolute()) for place in (folder, path.parent)} - set(sys.path)
    try:
        model = joblib.load(BytesIO(content))
    except (Exception, SystemExit) as error:
        remedy = "It must be a file that joblib.dump or pickle.dump wrote"
        if isinstance(error, ImportError):
            remedy = "Install the package that it was made with, or put that module beside it"
        elif "__main__" in str(error):
            remedy = "Move that class or function from the script into a module, and save it again"
        raise InputError(f"{path}: cannot be loaded: {cause_of(error, None)}. {remedy}.") from None
    return model, hashlib.sha256(content + code_behind(model).encode()).hexdigest()
