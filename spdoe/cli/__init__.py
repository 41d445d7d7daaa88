"""The command line. It alone prints and exits, and it imports the rest inside its commands."""

from spdoe.cli.commands import app


def main() -> None:
    app(prog_name="spdoe")
