"""Move a date that is written as text, and keep the way in which it is written."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from spdoe.inputs.times import GERMAN_MONTHS

#: Seconds and a time zone may follow the minute. They stay as they are.
_PARTS = re.compile(
    r"\s*(?P<a>\d+|[^\W\d]+)[-/. ]+(?P<b>\d+|[^\W\d]+)[-/., ]+(?P<c>\d+)"
    r"(?:[ T,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?:[:.\d ]*(?P<half>[ap])\.?m)?)?",
    re.IGNORECASE,
)
_ZONE = re.compile(r"[-+]\d|[A-Z]")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def _month(text: str) -> int:
    """Return the number of a month that is written as a number or a name, or 0 if it is neither."""
    if text.isdecimal():
        return int(text)
    start = GERMAN_MONTHS.get(start := text.casefold()[:3], start)
    return _MONTHS.index(start) + 1 if start in _MONTHS else 0


@dataclass(frozen=True)
class DateSpelling:
    """How the dates of one column are written."""

    #: Which of the three parts of a date hold its year, its month and its day.
    order: str
    #: The parts that have no leading zero.
    unpadded: frozenset[str]
    #: The names of the twelve months, if the column uses names.
    months: tuple[str, ...]
    has_clock: bool
    has_zone: bool

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self | None:
        """Return the spelling of some dates, or None if they have none that can be read."""
        if not (found := list(filter(None, map(_PARTS.match, texts)))):
            return None
        order = _order(found)
        numbered = [part for part in ("a", "b", "c", "hour") if part != order[0]]
        unpadded = {part for part in numbered if any(len(m[part] or "") == 1 for m in found)}
        if not any((m[part] or "")[:1] == "0" for m in found for part in order[1:]):
            unpadded |= set(order[1:]) if unpadded & set(order[1:]) else set()
        named = {_month(name): name for m in found if not (name := m[order[1]]).isdecimal()}
        usual = calendar.month_abbr if set(map(len, named.values())) == {3} else calendar.month_name
        months = tuple(named.get(n, usual[n]) for n in range(1, 13)) if named else ()
        has_clock = any(m["hour"] for m in found)
        has_zone = has_clock and _ZONE.search(found[0].string, found[0].end()) is not None
        return cls(order, frozenset(unpadded), months, has_clock, has_zone)

    def shifted(self, text: str, hours: float) -> str:
        """Return a date some hours later, to the minute. Other text is returned as it is."""
        if (parts := _PARTS.match(text)) is None:
            return text
        year, month, day = (parts[part] for part in self.order)
        hour, half = int(parts["hour"] or 0), parts["half"]
        hour = hour % 12 + 12 * (half in "pP") if half else hour
        try:
            century = 2000 if len(year) <= 2 else 0
            time = datetime(int(year) + century, _month(month), int(day), hour)
            time += timedelta(minutes=int(parts["minute"] or 0) + round(60 * hours))
        except (ValueError, OverflowError):
            return text
        numbers = (time.year % 100 if century else time.year, time.month, time.day)
        new = dict(zip(self.order, numbers, strict=True))
        if parts["hour"]:
            new |= {"hour": (time.hour % 12 or 12) if half else time.hour, "minute": time.minute}
        written = {p: str(n).zfill(1 if p in self.unpadded else 2) for p, n in new.items()}
        if not month.isdecimal():
            written[self.order[1]] = self.months[time.month - 1]
        if half:
            written["half"] = ("AP" if half.isupper() else "ap")[time.hour >= 12]
        for part in sorted(written, key=parts.start, reverse=True):
            text = text[: parts.start(part)] + written[part] + text[parts.end(part) :]
        return text


def _order(dates: list[re.Match[str]]) -> str:
    """Return the parts with the year, month and day. In doubt, the month is first, as in pandas."""
    first = dates[0]
    if not first["a"].isdecimal():
        return "cab"
    if len(first["a"]) == 4:
        return "abc"
    dotted = first.string[first.end("a")] == "."
    past_twelve = any(m["a"].isdecimal() and int(m["a"]) > 12 for m in dates)
    return "cba" if dotted or past_twelve or not first["b"].isdecimal() else "cab"
