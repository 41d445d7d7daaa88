"""A study's description in the store."""

from functools import cache
from typing import Any, Self

from pydantic import TypeAdapter

_adapter: Any = cache(TypeAdapter)


class Stored:
    """A dataclass that is kept as JSON, so a field added later needs a default."""

    def to_json(self) -> str:
        return _adapter(type(self)).dump_json(self).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return _adapter(cls).validate_json(text)
