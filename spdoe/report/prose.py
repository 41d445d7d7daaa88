"""Render the reports' fixed prose, which is in templates/prose/."""

import re
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from spdoe.report import measures, words

if TYPE_CHECKING:
    from jinja2 import Environment

_FILTERS = (
    words.count, words.level, words.listed, words.number, words.sentence_case, measures.with_code,
    words.figures, words.is_p, words.model_name, words.rows_named,
)  # fmt: skip
_NEW_PARAGRAPH = "\N{PARAGRAPH SEPARATOR}"


def prose(passage: str, /, **values: object) -> str:
    """Return a passage. "compare.methods" is the block ``methods`` of prose/compare.txt.

    The result is plain text, which is escaped later for HTML or LaTeX. Line breaks become spaces,
    and only ``new_paragraph`` in a template gives an empty line.
    """
    file, block = passage.split(".")
    template = _environment().get_template(f"{file}.txt")
    text = "".join(template.blocks[block](template.new_context(values)))
    return "\n\n".join(re.sub(r"[ \n]+", " ", part).strip() for part in text.split(_NEW_PARAGRAPH))


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    folder = files("spdoe._templates") / "prose"
    loader = FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8"))
    environment = Environment(loader=loader, undefined=StrictUndefined)
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.globals["new_paragraph"] = _NEW_PARAGRAPH
    return environment
