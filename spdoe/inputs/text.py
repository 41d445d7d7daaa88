"""Read a user's file."""

from pathlib import Path

from bs4 import UnicodeDammit

from spdoe.errors import InputError


def read_text(path: Path, limit: int, limit_in_words: str, encoding: str | None = None) -> str:
    """Return a file's text, refusing it unread if it has more than ``limit`` bytes."""
    try:
        too_large = path.stat().st_size > limit
        with path.open("rb") as file:
            # A pipe has no size to go by; but asking for so many bytes reserves them all.
            raw = b"" if too_large else file.read(-1 if path.is_file() else limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    if too_large or len(raw) > limit:
        raise InputError(
            f"{path}: larger than the limit of {limit_in_words}. Is it the right file?"
        )
    return _decoded(path, raw, encoding)


def _decoded(path: Path, raw: bytes, encoding: str | None) -> str:
    if encoding or not raw:
        try:
            return raw.decode(encoding or "utf-8").removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"{path}: this is not {encoding}: {error}. Correct encoding."
            ) from None
    read = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    text = read.unicode_markup or ""
    if read.contains_replacement_characters or text.count("\0", 0, 1000) > len(text[:1000]) / 10:
        raise InputError(
            f"{path}: this is not text in UTF-8 or Windows-1252. Save it as UTF-8 or, if it is a "
            "table, name its encoding, such as utf-16-le or shift_jis."
        )
    return text
