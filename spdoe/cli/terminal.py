"""Progress, warnings and errors on standard error, and the exit status."""

import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from time import monotonic
from typing import Any

import typer

from spdoe.errors import InputError, SpdoeError, SpdoeWarning
from spdoe.execution.stops import stopped_by

_SECONDS_BETWEEN_LINES = 10


def say(text: str, *, err: bool = False) -> None:
    """Print, replacing what the stream's encoding cannot show."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    typer.echo(
        text.replace("−", "-").replace("\u00a0", " ").encode(encoding, "replace").decode(encoding),
        err=err,
    )


@contextmanager
def guarded(on_interrupt: str = "") -> Iterator[None]:
    """Turn warnings and errors into a line each, and the latter into an exit status."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", SpdoeWarning)
        warnings.showwarning = lambda message, *_: say(f"Warning: {message}", err=True)
        try:
            with stopped_by(signal.SIGINT, signal.SIGTERM):
                yield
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
def progress_bar(quiet: bool) -> Iterator[Callable[[int, int], None]]:
    """Show fits done and time left: as a bar on a terminal, else as a line every few seconds."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        "Fitting",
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
            say(f"The study needs {total:,} fits{reused}.", err=True)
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
            say(f"{done:,}/{total:,} fits{rest}", err=True)

    with ExitStack() as stack:
        yield update
