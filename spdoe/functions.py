"""The Python function of each command, made from its declaration."""

from collections.abc import Callable
from inspect import Parameter, Signature
from pathlib import Path
from textwrap import fill
from typing import Any

from spdoe.command import WORKER_SETTINGS, Command, Option

_INDENT = " " * 4


def function_of(command: Command, name: str) -> Callable[..., Any]:
    by_position = [
        Parameter(
            a.name, Parameter.POSITIONAL_OR_KEYWORD, default=Parameter.empty if a.required else None
        )
        for a in command.arguments
    ]
    settings = [_keyword(option, option.default) for option in command.settings]
    # A misspelled key gets the same message as in a study file, and not Python's own.
    accepted = Signature([*by_position, *settings, Parameter("keys", Parameter.VAR_KEYWORD)])

    def function(*args: Any, **kwargs: Any) -> Any:
        from spdoe.driver import Call
        from spdoe.execution.ownership import Wanted
        from spdoe.execution.runner import Workers

        bound = accepted.bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        arguments = {argument.name: given[argument.name] for argument in command.arguments}
        workers = Workers.of(**{name: given[name] for name in WORKER_SETTINGS if name in given})
        out = None if given["out"] is None else Path(given["out"])
        call = Call(command, arguments, given["keys"], workers, out)
        return call.run_and_write(Wanted(given["report"], given["pdf"], given["export"]))

    keys = [_keyword(option, None) for option in command.keys.values()]
    vars(function)["__signature__"] = Signature([*by_position, *settings, *keys])
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "spdoe", _docstring(command)
    return function


def _keyword(option: Option, default: Any) -> Parameter:
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default)


def _docstring(command: Command) -> str:
    entries = [(argument.name, argument.description) for argument in command.arguments]
    entries += [(o.name, o.help) for o in (*command.settings, *command.keys.values())]
    parameters = (
        f"{name}\n{fill(text, 96, initial_indent=_INDENT, subsequent_indent=_INDENT)}"
        for name, text in entries
    )
    return "\n".join(
        [
            fill(command.description, 96),
            "",
            "A key that is given here replaces the study's own. A mistake raises `InputError`.",
            "",
            "Parameters",
            "----------",
            *parameters,
        ]
    )
