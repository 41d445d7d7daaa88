"""Workers that start at once, as forks of a server that has already imported the libraries.

Many tests need a new worker, and a new interpreter would spend over a second on its imports.
"""

import multiprocessing
import os
import signal
import sys

from spdoe.execution import child

PRELOADED = [
    "spdoe.commands.compare.fit",
    "spdoe.commands.screen.fit",
    "spdoe.commands.stress.fit",
    "spdoe.commands.tune.fit",
    "sklearn.compose",
    "sklearn.ensemble",
    "sklearn.linear_model",
    "tests.helpers",
]


class Preloaded:
    """A worker's process, with the interface of a Popen."""

    def __init__(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOADED)
        (requests, to_child), (from_child, answers) = context.Pipe(False), context.Pipe(False)
        arguments = requests, answers, os.getpid(), dict(os.environ)
        self._process = context.Process(target=serve, args=arguments)
        self._process.start()
        self.pid = self._process.pid
        self.stdin = os.fdopen(os.dup(to_child.fileno()), "wb")
        self.stdout = os.fdopen(os.dup(from_child.fileno()), "rb")

    def poll(self):
        return self._process.exitcode


def serve(requests, answers, parent, environment):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.clear()
    os.environ.update(environment)
    for number, pipe in enumerate((requests, answers)):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    sys.path[:] = [path or os.getcwd() for path in sys.path]
    child.serve(parent)
