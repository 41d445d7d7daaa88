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


def files_with(name: str) -> dict[str, str]:
    """Return the text of each file that comes with an example, by its suffix.

    That is a sheet of results (``.csv``) or a population (``.py``).
    """
    found = {suffix: files("spdoe._designs") / f"{name}{suffix}" for suffix in (".csv", ".py")}
    return {k: file.read_text(encoding="utf-8") for k, file in found.items() if file.is_file()}


def command_for(example: str) -> str:
    """Return the command that an example's opening comment shows."""
    return re.findall(r"^# +spdoe (\w+) ", example, re.MULTILINE)[0]
