"""The command line. It alone prints and exits, and it imports the rest inside its commands."""

import faulthandler

from spdoe.cli.commands import app


def main() -> None:
    faulthandler.enable()  # a user's code is checked in this process, and may crash it
    app(prog_name="spdoe")
