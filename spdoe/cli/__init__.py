"""The command line, which is the only part of spdoe that prints or exits.

Each command imports the rest of the package only when it runs, so that startup is fast.
"""

import errno
import faulthandler
import gc
import os
import sys

from spdoe.cli.commands import app
from spdoe.cli.terminal import say


def main() -> None:
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    # Apple's Accelerate can be limited to one thread only in this way, and before numpy is loaded.
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    gc.set_threshold(50_000)  # frequent collections would slow the imports down
    faulthandler.enable()  # a user's code is checked in this process, and may crash it
    try:
        app(prog_name="spdoe")
    except OSError as error:  # the parser prints the help directly, not through `say`
        if error.errno != errno.ENOSPC:
            raise
        say("")  # this write fails too, which makes `say` discard the buffered output
        say(f"Error: the output cannot be written: {error.strerror}.", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # saves half a second of garbage collection as Python exits
