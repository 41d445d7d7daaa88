"""The example study files that ship with the package."""

import re
from importlib.resources import files


def examples() -> dict[str, str]:
    """Return each example's text by its name."""
    yaml_files = [file for file in files("spdoe._designs").iterdir() if file.name.endswith(".yaml")]
    texts = {
        file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8") for file in yaml_files
    }
    return dict(sorted(texts.items()))


def results_for(name: str) -> str | None:
    """Return the sheet of results that comes with an example, if one does."""
    file = files("spdoe._designs") / f"{name}.csv"
    return file.read_text(encoding="utf-8") if file.is_file() else None


def command_for(example: str) -> str:
    """Return the command that an example's opening comment shows."""
    return re.findall(r"^# +spdoe (\w+) ", example, re.MULTILINE)[0]
