"""Progress, warnings and errors on standard error, and the exit status."""

import errno
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from time import monotonic
from typing import Any

import typer

from spdoe.errors import InputError, SpdoeError, SpdoeWarning
from spdoe.execution.stops import stopped_by
from spdoe.inputs.shell import printable

_SECONDS_BETWEEN_LINES = 10


#: The reason for each failed write to standard output during the current command.
_stdout_errors: list[str] = []


def say(text: str, *, err: bool = False) -> None:
    """Print text in characters that the stream can encode.

    A stream that is closed or full does not stop the work.
    """
    stream = sys.stderr if err else sys.stdout
    try:
        if stream is None:
            raise OSError(errno.EBADF, "it is closed")
        text = text.replace("−", "-").replace("\u00a0", " ")
        typer.echo(printable(text, stream.encoding), err=err)
    except OSError as error:
        if not err:
            _stdout_errors.append(error.strerror or str(error))
        # Python would otherwise fail again on what is left in the buffer as it exits.
        with suppress(OSError, AttributeError), open(os.devnull, "wb") as null_device:
            os.dup2(null_device.fileno(), stream.fileno())


@contextmanager
def guarded(on_interrupt: str = "") -> Iterator[None]:
    """Print each warning or error as one line, and turn an error into an exit status.

    ``on_interrupt`` is added to the message after an interrupt or when memory runs out.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("always", SpdoeWarning)
        warnings.showwarning = lambda message, *_: say(f"Warning: {message}", err=True)
        try:
            with stopped_by(signal.SIGINT, signal.SIGTERM):
                _stdout_errors.clear()
                yield
            if _stdout_errors:
                raise SpdoeError(
                    f"the standard output cannot be written: {_stdout_errors[0]}. The command has "
                    "finished, and its files are complete."
                )
        except SpdoeError as error:
            say(f"Error: {error}", err=True)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
        except MemoryError:
            say(f"Error: this process ran out of memory. {on_interrupt}".strip(), err=True)
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            say(f"Interrupted. {on_interrupt}".strip(), err=True)
            raise typer.Exit(130) from None


@contextmanager
def progress_bar(quiet: bool, counts: str = "fits") -> Iterator[Callable[[int, int], None]]:
    """Show fits done and time left: as a bar on a terminal, else as a line every few seconds.

    ``counts`` names what is counted. The total of a fitted model's passes is only an estimate.
    """
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        "Fitting" if counts == "fits" else "Testing",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        "elapsed,",
        progress.TimeRemainingColumn(),
        "left",
        console=console,
    )
    task: Any = None
    last_line = monotonic()

    def update(done: int, total: int) -> None:
        nonlocal task, last_line
        if quiet:
            return
        if task is None:
            reused = f", {done:,} of them already in the store" if done > 0 else ""
            work = f"{total:,} {counts}{reused}"
            work = f"about {total:,} passes over the rows" if counts == "passes" else work
            if total != 1:
                say(f"The study needs {work}.", err=True)
            task = bar.add_task("", total=total, completed=done)
            if console.is_terminal and done < total:
                stack.enter_context(bar)
            return
        bar.update(task, completed=done, total=total)
        if not console.is_terminal and (
            done == total or monotonic() > last_line + _SECONDS_BETWEEN_LINES
        ):
            left, last_line = bar.tasks[0].time_remaining, monotonic()
            rest = f", about {timedelta(seconds=round(left))} left" if left else ""
            say(f"{done:,}/{total:,} {counts}{rest}", err=True)

    with ExitStack() as stack:
        yield update
