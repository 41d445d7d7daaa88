"""Read a user's text file, whole or line by line."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from io import SEEK_END, BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, AnyStr

from spdoe.errors import InputError

_PIECE_BYTES = 1 << 22
#: A file that is sampled may not fit in memory, so its encoding is found only up to this size.
_MOST_SAMPLED_BYTES = 10**8
#: What is read without being named. Any other result of UnicodeDammit is a guess.
_ENCODINGS = ("utf-8", "windows-1252", "utf-16le", "utf-16be", "utf-32le", "utf-32be")


class TextFile:
    """A file that can be read several times without being held in memory."""

    def __init__(
        self,
        path: Path,
        limit: int,
        limit_in_words: str,
        encoding: str | None,
        *,
        sampled: bool = False,
    ) -> None:
        """``limit`` is the most bytes that may be held. ``encoding`` overrides the detection."""
        self.path, self._named, self._limit = path, encoding, limit
        self._too_large = InputError(
            f"{path}: larger than the limit of {limit_in_words}. Is it the right file?"
        )
        self._piped: bytes | None = None
        if not path.is_file():  # a pipe can be read only once
            with self._bytes() as file:
                self._piped = self._at_most(file, b"")
        self._streamed = sampled and self.size > _MOST_SAMPLED_BYTES

    @cached_property
    def size(self) -> int:
        """The number of bytes. A gzip file states it in its last bytes, modulo 4 GB."""
        if self._piped is not None:
            return len(self._piped)
        size = self.path.stat().st_size
        with suppress(OSError), self.path.open("rb") as file:
            if self.path.suffix.casefold() == ".gz":
                file.seek(-4, SEEK_END)
                return max(size, int.from_bytes(file.read(), "little"))
        return size

    def lines(self) -> Iterator[str]:
        """Yield the lines, each with its own ending."""
        with self._text() as text:
            if "\0" in (first := text.readline()):
                raise self._not_text()
            yield first.removeprefix("\ufeff")
            yield from text

    def read(self) -> str:
        if self.size > self._limit:
            raise self._too_large
        with self._text() as text:
            return self._at_most(text, "").removeprefix("\ufeff")

    def start(self) -> bytes:
        with self._bytes() as file:
            return file.read(_PIECE_BYTES)

    def _at_most(self, file: Any, empty: AnyStr) -> AnyStr:
        """Read in pieces: a pipe has no known size, and one read would allocate the limit."""
        pieces = iter(partial(file.read, _PIECE_BYTES), empty)
        content = empty.join(islice(pieces, self._limit // _PIECE_BYTES + 1))
        if len(content) > self._limit:
            raise self._too_large
        return content

    @contextmanager
    def _bytes(self) -> Iterator[Any]:
        path = self.path
        try:
            if self._piped is not None:
                yield BytesIO(self._piped)
                return
            with gzip.open(path) if path.suffix.casefold() == ".gz" else path.open("rb") as file:
                yield file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            message = f"{path}: this is not a sound gzip file ({error}). Unpack it."
            raise InputError(message) from None
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None

    @contextmanager
    def _text(self) -> Iterator[TextIOWrapper]:
        try:
            with self._bytes() as file, TextIOWrapper(file, self._encoding, newline="") as text:
                yield text
        except UnicodeError as error:
            if not self._named:
                raise self._not_text() from None
            message = f"{self.path}: this is not {self._named}: {error}. Correct encoding."
            raise InputError(message) from None

    @cached_property
    def _encoding(self) -> str:
        if self._named or self._streamed:
            return self._named or "utf-8"
        with self._bytes() as file:
            raw = self._at_most(file, b"")
        with suppress(UnicodeDecodeError):
            raw.decode()
            return "utf-8"
        from bs4 import UnicodeDammit  # slow to import, and most files are plain UTF-8

        found = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).original_encoding
        return found if found in _ENCODINGS else "utf-8"

    def _not_text(self) -> InputError:
        if self._streamed:
            return InputError(
                f"{self.path}: this is not text in UTF-8, as a sampled file of this size is taken "
                "to be. Name its encoding (--encoding), such as windows-1252 or utf-16."
            )
        return InputError(
            f"{self.path}: this is not text in UTF-8 or Windows-1252. Save it as UTF-8 or, if it "
            "is a table, name its encoding, such as utf-16-le or shift_jis."
        )


def read_text(path: Path, limit: int, limit_in_words: str, encoding: str | None = None) -> str:
    """Return a file's text, refusing it unread if it has more than ``limit`` bytes."""
    return TextFile(path, limit, limit_in_words, encoding).read()
