"""Check a document against a pydantic model, and word its mistakes for the user."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from spdoe.errors import InputError, unknown

if TYPE_CHECKING:
    from spdoe.inputs.document import Document

Model = TypeVar("Model", bound=BaseModel)

_DECIMAL_COMMA = "Write decimals with a point, as in 0.25, and thousands without a separator."

#: Text that YAML may have read as a number.
Text = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) in (int, float) else v)]
#: A list of such texts, or a single one.
Texts = Annotated[
    tuple[Text, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]


class MistakeAt(InputError):
    """A mistake in one key of the entry that is being checked."""

    def __init__(self, key: object, message: str) -> None:
        super().__init__(message)
        self.key = str(key)


def normalize_key(name: object) -> str:
    """Normalise a key or name: ignore letter case, and treat -, _ and a space alike."""
    return str(name).strip().casefold().replace("_", "-").replace(" ", "-")


def choose(kind: str, name: object, choices: Iterable[str]) -> str:
    """Return the choice that a name stands for, whatever its letter case."""
    known = {normalize_key(choice): choice for choice in choices}
    if normalize_key(name) not in known:
        hint = f" {_DECIMAL_COMMA}" if type(name) is int else ""
        raise InputError(unknown(kind, name, known.values()) + hint)
    return known[normalize_key(name)]


def some_of(
    kind: str, choices: Iterable[str], spellings: Mapping[str, str] | None = None
) -> Callable[[Any], tuple[str, ...]]:
    """Accept a list, comma-separated text or "all", and return them in the order of ``choices``."""
    known = list(choices)

    def chosen(value: Any) -> tuple[str, ...]:
        items = value if isinstance(value, list | tuple) else [value]
        words = [normalize_key(word) for item in items for word in str(item).split(",")]
        named = {choose(kind, (spellings or {}).get(word, word), [*known, "all"]) for word in words}
        return tuple(choice for choice in known if {choice, "all"} & named)

    return chosen


def match_keys(kind: str, given: Mapping[Any, Any], valid: Iterable[str]) -> dict[str, Any]:
    """Return a mapping with its keys in their proper spelling."""
    matched: dict[str, Any] = {}
    for key, value in given.items():
        try:
            name = choose(kind, key, valid)
        except InputError as error:
            raise MistakeAt(key, str(error)) from None
        if name in matched:
            raise MistakeAt(key, f"'{name}' is given twice. Keep one.")
        matched[name] = value
    return matched


def tidy(name: str, field: FieldInfo, value: Any) -> Any:
    """Match a word to its field's choices, and keep true and false from passing as numbers."""
    if get_origin(field.annotation) is Literal:
        return choose(name, value, get_args(field.annotation))
    if isinstance(value, bool) and field.annotation in (int, float, int | None, float | None):
        raise InputError(f"should be a number, not {str(value).lower()}.")
    return value


def check_field(model: type[BaseModel], name: str, value: Any) -> Any:
    """Return one value as the model's field would hold it."""
    field = model.model_fields[name]
    return checker(name, Annotated[field.annotation, field])(value)


def checker(name: str, kind: Any) -> Callable[[Any], Any]:
    """Return a function that converts a value to ``kind``, or raises an error about ``name``."""
    field = FieldInfo.from_annotation(kind)
    adapter = TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))

    def check(value: Any) -> Any:
        try:
            return adapter.validate_python(tidy(name, field, value))
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error") or _wording(first)
            raise InputError(f"{name} {cause}") from None

    return check


def key(
    default: Any,
    description: str,
    *,
    flag: str | None = None,
    usual: str = "",
    inner: type[BaseModel] | None = None,
    **limits: Any,
) -> Any:
    """Declare a study key, and with it a Python keyword and an entry in the reference.

    With ``flag`` it is also an option of the command line. That word stands for the value in the
    help; it ends in "..." if the option can be repeated, and is empty for a switch. ``usual``
    describes a default that is not plain. The keys of an ``inner`` block are keywords too.
    """
    about: Any = {"flag": flag, "usual": usual, "inner": inner}
    return Field(default, description=description, json_schema_extra=about, **limits)


class Block(BaseModel):
    """A mapping in a study file. Keys match in any letter case; an unknown key is an error."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        """Expand a short form, such as a bare name, into the mapping that it stands for."""
        return short

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            data = cls.long_form(data)
        if not isinstance(data, Mapping):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        tidied = {}
        for key, value in match_keys("key", data, fields).items():
            # A key with nothing after it counts as left out.
            if value is not None:
                try:
                    tidied[key] = tidy(key, fields[key], value)
                except InputError as error:
                    raise MistakeAt(key, str(error)) from None
        return tidied


def validate(document: "Document", model: type[Model]) -> Model:
    """Return the document as a model, or raise its first mistake."""
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        where = [step for step in first["loc"] if step != "[key]"]
        if isinstance(cause, MistakeAt):
            where.append(cause.key)
        raise document.error(where, str(cause) if cause else _wording(first)) from None


def _wording(error: ErrorDetails) -> str:
    kind, given = error["type"], error["input"]
    if kind == "missing":
        return "this key is required. Add it; `spdoe init` writes a complete example."
    if kind == "too_short":
        return f"needs at least {error['ctx']['min_length']}, but has {len(given)}. Add more."
    expected = {
        "model_type": "should be a mapping, as in {key: value}",
        "dict_type": "should be a mapping, as in {key: value}",
        "list_type": "should be a list, as in [a, b]",
        "string_type": "should be text",
        "bool_parsing": "should be true or false",
        "bool_type": "should be true or false",
    }.get(kind, error["msg"].removeprefix("Input "))
    if re.fullmatch("int_(parsing|type|from_float)", kind):
        expected = "should be a whole number"
    elif re.fullmatch("float_(parsing|type)", kind):
        expected = "should be a number"
    hint = ""
    if isinstance(given, str) and re.fullmatch(r"[-+]?\d+(,\d+)+", given):
        hint = f" {_DECIMAL_COMMA}"
    elif isinstance(given, str) and given.endswith("%"):
        hint = " Write a share from 0 to 1, as in 0.25."
    return f"{expected}, not {given!r:.60}.{hint}"
