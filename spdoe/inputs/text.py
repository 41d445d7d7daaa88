"""Read a user's file."""

from pathlib import Path

import charset_normalizer

from spdoe.errors import InputError


def read_text(path: Path, limit: int, limit_in_words: str) -> str:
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
    best = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if best is None:
        raise InputError(f"{path}: this is not text. Save it as UTF-8.")
    return str(best)
