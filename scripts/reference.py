"""Print docs/reference.md from the command line's own definitions. A test holds the two in step."""

from collections.abc import Iterator
from typing import Any

import typer.main

from autoresearch.cli import app
from autoresearch.program.settings import Settings


def lines() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    yield "# Reference\n\n`make reference` writes this page from the code. `autoresearch --version` prints the version."
    for name, command in group.commands.items():
        shown = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
        yield f"\n## autoresearch {name}\n\n{command.help}"
        if shown:
            yield "\n| Argument or flag | Meaning |\n|---|---|"
        for parameter in shown:
            is_flag = parameter.param_type_name == "option"
            words = [", ".join(parameter.opts + parameter.secondary_opts), parameter.metavar]
            usage = " ".join(filter(None, words)) if is_flag else parameter.metavar or parameter.name.upper()
            default = f" By default, {parameter.default}." if type(parameter.default) is int else ""
            yield f"| `{usage}` | {parameter.help}{default} |"
    keys = [f"`{field.alias or name}`" for name, field in Settings.model_fields.items()]
    yield f"\n## The keys of program.md\n\n{', '.join(keys)}.\n\n[program.md](program.md) says what each means."


if __name__ == "__main__":
    print(*lines(), sep="\n")
