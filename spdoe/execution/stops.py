"""Remember a request to stop, whose KeyboardInterrupt other code may swallow or disguise.

A fork's hooks and a compiled module's import do so, and scikit-learn's network ends its training
early and returns as if it were done.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_asked: list[int] = []


def _stop(number: int, _: object) -> None:
    _asked.append(number)
    raise KeyboardInterrupt


def raise_if_interrupted() -> None:
    """Stop now, if that was asked for and has not happened."""
    if _asked:
        raise KeyboardInterrupt from None


@contextmanager
def stopped_by(*numbers: int) -> Iterator[None]:
    """Take over those of these signals that the program neither handles nor ignores."""
    usual = signal.SIG_DFL, signal.default_int_handler
    main = threading.current_thread() is threading.main_thread()
    previous = {
        n: signal.signal(n, _stop) for n in numbers if main and signal.getsignal(n) in usual
    }
    try:
        yield
    except Exception:
        raise_if_interrupted()
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
            _asked.clear()
