"""A YAML study file, or a dict in its place, that knows the line of each of its entries."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from spdoe.errors import InputError
from spdoe.inputs.schema import normalize_key
from spdoe.inputs.text import read_text

MAX_BYTES, MAX_NODES, MAX_DEPTH = 1_000_000, 100_000, 50

Source = str | PathLike[str] | Mapping[str, Any]
Location = Sequence[str | int]


@dataclass(frozen=True)
class Document:
    data: Any
    path: Path | None = None
    root: Node | None = None
    #: The document's name in messages if it is not a file.
    name: str = "study"
    #: The values that come from options, by key. They have no line in the file.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: If the file lists several tables and ``data`` describes one of them, that table's name.
    table: str | None = None

    def overridden(self, options: Mapping[tuple[str, ...], Any]) -> "Document":
        """Put each option in the place that its path of keys names. None leaves a key as it is."""
        data, given = self.data, dict(self.options)
        for path, value in options.items():
            if value is not None:
                data, given[path[-1]] = _with_entry(data, path, value), value
        return replace(self, data=data, options=given)

    def file_with(self, *options: str) -> str | None:
        """Return the file, if it repeats the study when it is given no more than these options."""
        return self.file if self.options.keys() <= set(options) else None

    @property
    def folder(self) -> Path:
        """The folder that relative paths start from."""
        return self.path.parent if self.path else Path()

    @property
    def file(self) -> str | None:
        return None if self.path is None else str(self.path)

    def stem(self, otherwise: str) -> str:
        return self.path.stem if self.path else otherwise

    def error(self, where: Location, message: str) -> InputError:
        """Return the error for a mistake at a path of keys and list positions."""
        from_option = set(where[: 3 if list(where[:1]) == ["data"] else 1]) & set(self.options)
        if self.table is not None and list(where[:1]) == ["data"]:
            where = ["data", "tables", self.table, *where[1:]]
        elif self.table is not None:
            message = f"for the table {self.table}: {message}"
        place = self.name if self.path is None else f"{self.path}:{self._line(where)}"
        place = "options" if from_option else place
        keys = ".".join(key[:40] for key in where if isinstance(key, str))
        if self.name == "options" and keys == "data":  # the message names the table
            return InputError(message)
        return InputError(": ".join(filter(None, [place, keys, message])))

    @contextmanager
    def at(self, *where: str | int) -> Iterator[None]:
        """Add this entry's file and line to any `InputError` raised inside the block."""
        try:
            yield
        except InputError as error:
            raise self.error(where, str(error)) from None

    def _line(self, where: Location) -> int:
        """Return the line of the deepest entry found on the path. Short forms omit some steps."""
        node = self.root
        line = node.start_mark.line if node else 0
        for step in where:
            if isinstance(node, SequenceNode):
                # A list may hold names, or mappings from a name to its details.
                by_name = isinstance(step, str)
                pairs = [
                    pair
                    for item in node.value
                    for pair in (
                        item.value if by_name and isinstance(item, MappingNode) else [(item, item)]
                    )
                ]
            elif isinstance(node, MappingNode):
                pairs = node.value
            else:
                break
            if isinstance(step, int):
                matches = pairs[step : step + 1]
            else:
                matches = [pair for pair in pairs if pair[0].value == step]
                matches += [
                    pair for pair in pairs if normalize_key(pair[0].value) == normalize_key(step)
                ]
            if matches:
                line, node = matches[0][0].start_mark.line, matches[0][1]
        return line + 1


def _with_entry(block: Any, path: Sequence[str], value: Any) -> Any:
    """Return a copy of a mapping with one entry replaced, however its key is spelled there."""
    if not path:
        return value
    entries = dict(block) if isinstance(block, Mapping) else {}
    name = next((k for k in entries if normalize_key(k) == normalize_key(path[0])), path[0])
    return entries | {name: _with_entry(entries.get(name), path[1:], value)}


class _Constructor(SafeConstructor):
    """YAML 1.2's core schema has no dates: a title such as 2024-05-01 is text."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_document(source: "Source | Document") -> Document:
    if isinstance(source, Document):
        return source
    if isinstance(source, Mapping):
        return Document(dict(source))
    path = Path(source)
    text = read_text(path, MAX_BYTES, "1 MB for a study file")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        _check_size(text, path)
        root = yaml.compose(text)
        data = None if root is None else yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        raise InputError(_syntax_error(error, text, path)) from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path}:{line}: this is not valid YAML: {reason:.200}.") from None
    document = Document(data, path, root)
    if not data or not isinstance(data, dict):
        what = "should hold lines of the form 'key: value'" if data else "is empty"
        raise document.error((), f"the study file {what}. `spdoe init` writes one to start from.")
    return document


def is_plain(value: Any) -> bool:
    """Tell whether a study file could hold this value."""
    if isinstance(value, Mapping):
        return all(map(is_plain, [*value, *value.values()]))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, str | int | float)


def as_yaml(data: Any, *, inline: bool = False) -> str:
    """Write a mapping as a study file would hold it, and a Python object as its type's name."""

    def styled(value: Any, depth: int) -> Any:
        if isinstance(value, Mapping):
            inner: Any = CommentedMap({k: styled(v, depth + 1) for k, v in value.items()})
        elif isinstance(value, list | tuple):
            inner = CommentedSeq(styled(item, depth + 1) for item in value)
        else:
            if getattr(value, "shape", None) == ():  # a numpy scalar
                value = value.item()
            return (
                value
                if is_plain(value)
                else f"<{getattr(value, '__name__', type(value).__name__)}>"
            )
        items = list(value.values()) if isinstance(value, Mapping) else []
        nested = any(isinstance(item, Mapping | list | tuple) for item in items)
        if inline or depth > nested:
            inner.fa.set_flow_style()
        return inner

    yaml, stream = YAML(pure=True), StringIO()
    yaml.width = sys.maxsize
    yaml.dump(styled(data, 0), stream)
    return stream.getvalue().strip() if inline else stream.getvalue()


def yaml_value(value: Any) -> str:
    """Write a single value on one line, quoting it only if YAML would otherwise misread it."""
    return as_yaml({"key": value}, inline=True).removeprefix("{key: ").removesuffix("}")


def from_yaml(text: str) -> Any:
    """Read what `as_yaml` wrote."""
    return YAML(typ="safe", pure=True).load(text)


def mapping_in(text: str) -> Any:
    """Read an option such as ``a=1,b=2``, or one in YAML's braces."""
    if not text.lstrip().startswith("{"):
        return dict(pair.partition("=")[::2] for pair in text.split(","))
    try:
        return from_yaml(text)
    except Exception:
        raise InputError(f"{text!r:.60} is not like {{key: value}}. Check its brackets.") from None


def _check_size(text: str, path: Path) -> None:
    """Count the nodes and the depth as they would be with aliases expanded, without expanding."""
    total = 0
    anchors: dict[str | None, tuple[int, int]] = {}
    # For each open collection: its anchor, the count before it, and the deepest level inside it.
    stack: list[list[Any]] = []
    for event in YAML(typ="safe", pure=True).parse(text):
        depth = len(stack)
        if isinstance(event, events.CollectionStartEvent):
            stack.append([event.anchor, total, depth + 1])
            # An alias inside its own anchor would expand without end, so it exceeds the limit.
            anchors[event.anchor] = (MAX_NODES + 1, 0)
            total, depth = total + 1, depth + 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before, depth = stack.pop()
            anchors[anchor] = (total - before, depth - len(stack))
        elif isinstance(event, events.AliasEvent):
            size, height = anchors.get(event.anchor, (1, 0))
            total, depth = total + size, depth + height
        elif isinstance(event, events.ScalarEvent):
            anchors[event.anchor] = (1, 0)
            total += 1
        if stack:
            stack[-1][2] = max(stack[-1][2], depth)
        if total > MAX_NODES or depth > MAX_DEPTH:
            limit = (
                f"{MAX_DEPTH} levels of nesting. Check its brackets and indentation"
                if depth > MAX_DEPTH
                else f"{MAX_NODES:,} nodes once aliases are expanded. Shorten it"
            )
            line = event.start_mark.line + 1
            raise InputError(f"{path}:{line}: the study file passes the limit of {limit}.")


def _syntax_error(error: MarkedYAMLError, text: str, path: Path) -> str:
    line = (error.problem_mark or error.context_mark).line + 1
    problem = str(error.problem).partition(" with value")[0]
    if isinstance(error, DuplicateKeyError):
        return f"{path}:{line}: {problem:.200}. Give each key once."
    if "\t" in "".join(text.splitlines()[line - 1 : line]):
        remedy = "Indent with spaces, not tabs"
    elif error.context_mark and error.context_mark.line + 1 != line:
        remedy = (
            f"Check the brackets, quotes and indentation from line {error.context_mark.line + 1}"
        )
    else:
        remedy = "Check the indentation, and put text that holds : # * or & in quotes"
    return f"{path}:{line}: this is not valid YAML: {problem:.200}. {remedy}."
