"""Warn of a study that will take long, as soon as its first fits show that."""

import logging
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Event, Thread, Timer
from time import perf_counter

from spdoe.errors import SpdoeWarning

#: A callback that gets the number of finished fits (earlier runs included) and the total.
Progress = Callable[[int, int], None]
#: The user is warned of work that takes more seconds than this.
LONG = 600.0
#: Seconds of fitting needed before the time is estimated, since the first fits also import modules.
_EVIDENCE = 10.0
#: A fit that runs for this many seconds triggers a warning, once for each classifier.
_LONG_FIT = 60.0
_told: set[str] = set()


def duration(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size):,} {unit}s"
    return f"{round(seconds)} seconds" if seconds >= 1.5 else "1 second"


class Pace:
    """Tracks the times of one study's fits, by the name of their classifier."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._made: Counter[str] = Counter()
        #: The number of fits still to make: in this round by classifier, and in the whole study.
        self._lacking: Counter[str] = Counter()
        self._left = 0
        self._warned = False

    def counting(self, progress: Progress | None) -> Progress:
        """Wrap a progress callback to track the fits left, including later rounds and tables."""

        def count(done: int, total: int) -> None:
            self._left = total - done
            if progress:
                progress(done, total)

        return count

    def begin_round(self, lacking: Counter[str]) -> None:
        self._lacking = lacking

    def note(self, name: str, seconds: float) -> None:
        self._seconds[name] += seconds
        self._made[name] += 1
        self._lacking[name] -= 1

    def check(self, workers: int, under_way: Iterable[tuple[str, float]] = ()) -> None:
        """Warn if much time remains. A classifier that has not begun a fit is left out."""
        if self._warned:
            return
        means = {name: self._seconds[name] / made for name, made in self._made.items()}
        first_fits = {name: seconds for name, seconds in under_way if name not in means}
        if (spent := sum(self._seconds.values()) + sum(first_fits.values())) < _EVIDENCE:
            return
        this_round = sum(
            seconds * self._lacking[name] for name, seconds in (means | first_fits).items()
        )
        later = max(self._left - self._lacking.total(), 0) / (self._made.total() + len(first_fits))
        if (seconds := (this_round + later * spent) / workers) > LONG:
            timed = all(name in means for name in +self._lacking)
            self.warn(f"{'about' if timed else 'more than'} {duration(seconds)}", "its first fits")

    def warn(self, time: str, evidence: str, advice: str = "") -> None:
        self._warned = True
        message = (
            f"This study will take {time}, going by {evidence}. If you interrupt it, the finished "
            f"fits are kept. {advice}"
        )
        warnings.warn(message.strip(), SpdoeWarning, stacklevel=2)


def name_long_fits(under_way: Iterable[tuple[str, float]]) -> None:
    for name, seconds in under_way:
        if seconds > _LONG_FIT:
            _name(name)


def _name(name: str) -> None:
    """Warn of a long fit through logging, since warnings are captured while a fit is running."""
    if name not in _told:
        _told.add(name)
        logging.getLogger("spdoe").warning(
            "A fit of %s has run for %g seconds. If it hangs, interrupt this run and set a limit "
            "with --time-limit SECONDS. The finished fits are kept.",
            name,
            _LONG_FIT,
        )


@contextmanager
def watching() -> Iterator[Callable[[str], None]]:
    """Log a warning if a fit that this block makes in this process takes very long.

    Call the yielded function with each fit's name as it begins. One thread watches all the fits,
    since starting a thread can take longer than a fit.
    """
    latest: deque[tuple[str, float]] = deque(maxlen=1)
    ended = Event()

    def watch() -> None:
        while not ended.wait(_LONG_FIT / 60):
            name_long_fits((name, perf_counter() - start) for name, start in latest.copy())

    (watcher := Thread(target=watch, daemon=True)).start()
    try:
        yield lambda name: latest.append((name, perf_counter()))
    finally:
        ended.set()
        watcher.join()


@contextmanager
def alarm(seconds: float | None, action: Callable[[], None]) -> Iterator[None]:
    """Call ``action`` from another thread if the block lasts this long. None sets no alarm."""
    if seconds is None:
        yield
        return
    (timer := Timer(seconds, action)).start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
