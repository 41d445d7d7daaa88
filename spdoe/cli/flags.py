"""Turn declared arguments and options into the parameters from which typer makes a command."""

import re
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature
from typing import Annotated, Any, TypeVar

import typer

from spdoe.command import Argument, Option

FunctionT = TypeVar("FunctionT", bound=Callable[..., None])


def taking(*declared: Argument | Option) -> Callable[[FunctionT], FunctionT]:
    """Give a function that takes ``**given`` these parameters on the command line."""

    def decorate(function: FunctionT) -> FunctionT:
        parameters = [
            _argument(each) if isinstance(each, Argument) else _option(each) for each in declared
        ]
        vars(function)["__signature__"] = Signature(parameters)
        function.__annotations__ = {each.name: each.annotation for each in parameters}
        return function

    return decorate


def with_flags(options: Iterable[Option]) -> list[Option]:
    return [option for option in options if option.flag is not None]


def values_of(options: Iterable[Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value of each of these options that was given."""
    values = {}
    for option in options:
        value = given.get(option.name)
        if option.flag == "":
            value = not option.default if value else None
        if value is not None and value != []:
            values[option.name] = value
    return values


def _argument(argument: Argument) -> Parameter:
    kind: Any = list[str] if argument.many else str if argument.required else str | None
    about = (
        typer.Option(metavar=argument.flag, help=_shown(argument.description))
        if argument.flag
        else typer.Argument(metavar=argument.metavar or None, help=_shown(argument.description))
    )
    return _parameter(argument.name, kind, about, Parameter.empty if argument.required else None)


def _option(option: Option) -> Parameter:
    flag = "--" + option.name.replace("_", "-")
    if not option.flag:
        text = option.description
        if option.default:
            flag, text = f"--no-{flag[2:]}", f"Do not {text[0].lower()}{text[1:]}"
        short = ["-q"] if option.name == "quiet" else []
        return _parameter(option.name, bool, typer.Option(flag, *short, help=text), False)
    many = option.flag.endswith("...")
    kind: Any = list[str] if many else str if option.kind is object else option.kind
    text = _shown(option.help) + (" Repeatable." if many else "")
    about = typer.Option(flag, metavar=option.flag.removesuffix("..."), help=text)
    return _parameter(option.name, kind | None, about, None)


def _shown(description: str) -> str:
    return re.sub(r" From Python, [^.]*\.", "", description)


def _parameter(name: str, kind: Any, about: Any, default: Any) -> Parameter:
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, about]
    )
