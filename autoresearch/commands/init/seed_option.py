"""Pass the runner's seed to a script that has an option for one. Otherwise every run would draw the same numbers."""

import re
from pathlib import Path

from autoresearch.text import decode

SEED = "$AUTORESEARCH_SEED"
OPTION = r"--(?:(?:random|rng|manual)[-_])?seed"
DECLARED = re.compile(rf"""(?:add_argument|option|Option|Flag)\([^()]*?["']({OPTION})\b""")
GIVEN = re.compile(rf"(?<!\S)({OPTION}[= ] *)\d+(?!\S)")
SCRIPT = re.compile(r"(?<!\S)(?:-m +([\w.]+)|([\w./-]+\.(?:py|js|mjs|ts)))(?!\S)")
END_OF_ARGUMENTS = re.compile(r"""(?:"[^"]*"|'[^']*'|[^"'|;&<>\n)#])*?(?= *(?:\d?[<>]|[|;&\n)#]|$))""")


def with_the_seed(command: str, root: Path) -> str | None:
    """Return the command with the seed passed on, or None if it has that already or no script in it takes one."""
    if SEED.lstrip("$") in command:
        return None
    if GIVEN.search(command):
        return GIVEN.sub(rf"\g<1>{SEED}", command)
    for script in SCRIPT.finditer(command):
        path = root / (script[2] or f"{script[1].replace('.', '/')}.py")
        text = decode(path.read_bytes()) if path.is_file() else ""
        arguments = END_OF_ARGUMENTS.match(command, script.end())
        if (option := DECLARED.search(text)) and arguments and SEED.lstrip("$") not in text:
            return f"{command[: arguments.end()]} {option[1]} {SEED}{command[arguments.end() :]}"
    return None
