"""Write the files that are made from the commands' declarations: run `make generated`.

They are the stub from which editors complete the arguments, and the manual's reference.
"""

from inspect import isclass
from pathlib import Path
from textwrap import fill
from typing import get_type_hints

import spdoe
from spdoe.cli.commands import CHECKING, QUIET
from spdoe.command import FITTING, JOBS, NAMES, OUT, WRITING, command, options_of
from spdoe.studies.spec import DataBlock

ROOT = Path(__file__).parent.parent
NOTICE = "Written by `make generated`. Edit the declarations, and not this file."


def stub():
    imports = {(module, name) for name, module in spdoe._DEFINED_IN.items()}
    imports |= {("spdoe", "design"), ("spdoe", "estimators")}
    imports |= {("spdoe.errors", n) for n in spdoe.__all__ if isclass(vars(spdoe).get(n))}
    lines = [f"from {module} import {name} as {name}" for module, name in imports]
    functions = []
    for function, name in spdoe._COMMANDS.items():
        declared = command(name)
        result = get_type_hints(declared.module("run").STEPS.run)["return"]
        # With several tables, the result is of another class.
        returned = f"{result.__name__} | Any" if declared.several else result.__name__
        lines.append(f"from {result.__module__} import {result.__name__}")
        arguments = [f"{a.name}: Any{'' if a.required else ' = None'}" for a in declared.arguments]
        keywords = [keyword(option, option.default) for option in declared.settings]
        keywords += [keyword(option, None) for option in declared.keys.values()]
        functions += [
            f"def {function}(",
            wrapped(", ".join([*arguments, "*", *keywords]) + ","),
            f") -> {returned}:",
            wrapped(f'"""{declared.description}"""'),
            "",
        ]
    head = [f"# {NOTICE}", "", "from typing import Any", "", *sorted(set(lines)), ""]
    return "\n".join([*head, "__version__: str", "_COMMANDS: dict[str, str]", "", *functions])


def keyword(option, default):
    kind = "Any" if option.kind is object else option.kind.__name__
    optional = " | None" if default is None and kind != "Any" else ""
    return f"{option.name}: {kind}{optional} = {default}".replace(" ", "\0")


def wrapped(text):
    return fill(text, 100, initial_indent=" " * 4, subsequent_indent=" " * 4).replace("\0", " ")


def table(options):
    rows = ["| Key | Flag | Default | Meaning |", "|---|---|---|---|"]
    for option in options:
        flag = f"--{'no-' if option.flag == '' and option.default else ''}{option.name}"
        flag = "" if option.flag is None else f"`{flag.replace('_', '-')}`"
        cells = f"`{'.'.join(option.path) or option.name}`", flag, option.shown_default
        rows.append(f"| {' | '.join([*cells, option.description])} |")
    return "\n".join(rows).replace("<", "&lt;").replace(" * ", " `*` ")


def usage(declared):
    words = [
        f"{f'--{a.name} ' if a.flag else ''}{a.flag or a.metavar or a.name.upper()}{'...' * a.many}"
        for a in declared.arguments
    ]
    words = [w if a.required else f"[{w}]" for w, a in zip(words, declared.arguments, strict=True)]
    return " ".join(["    spdoe", declared.name, *words])


def about(option):
    return option.name, option.description


def reference():
    commands = [command(name) for name in NAMES]
    fitting = ", ".join(f"`{declared.name}`" for declared in commands if declared.fits)
    shared = {about(option): option for option in options_of(DataBlock, "data")}
    parts = [
        f"<!-- {NOTICE} -->\n\n# Reference",
        "Each key can stand in a study file, or be a keyword of the command's Python function, "
        "where any value but None replaces the file's. Those with a flag can be given on the "
        "command line too. As "
        "a keyword or a flag, a key such as `data.group` is just `group`.",
        "## Running",
        "These options are no keys of a study, and change no result.",
        table([OUT, JOBS, *WRITING, QUIET]),
        f"The commands {fitting} also take these. `quiet`, `strict` and `dry_run` are only flags.",
        table([*FITTING, *CHECKING]),
        "## Data",
        table(shared.values()),
    ]
    for declared in commands:
        own = [option for option in declared.keys.values() if about(option) not in shared]
        common = [f"`{o.name}`" for o in declared.keys.values() if about(o) in shared]
        parts += [f"## {declared.name}", declared.description, usage(declared)]
        parts += ["\n".join(f"- `{a.name}`: {a.description}" for a in declared.arguments)]
        for earlier in commands[: commands.index(declared)]:
            known = set(map(about, earlier.keys.values()))
            if same := [f"`{option.name}`" for option in own if about(option) in known]:
                name = earlier.name
                parts.append(f"As for [`{name}`](#{name}), it takes {', '.join(same)}.")
                own = [option for option in own if about(option) not in known]
        if len(common) > len(shared) / 2 and "simulate" not in declared.spec.model_fields:
            lacking = ", ".join(f"`{name}`" for name in declared.without)
            parts.append(f"It takes [the data's keys](#data){lacking and f', except {lacking}'}.")
        elif common:
            parts.append(f"Of [the data's keys](#data), it takes {', '.join(common)}.")
        parts += [table(own)] if own else []
    return "\n\n".join(fill(text, 100) if text[0].isalpha() else text for text in parts) + "\n"


FILES = {"spdoe/__init__.pyi": stub, "docs/reference.md": reference}

if __name__ == "__main__":
    for path, make in FILES.items():
        (ROOT / path).write_text(make(), encoding="utf-8")
