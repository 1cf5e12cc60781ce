"""The command `systems`, which lists, shows and compares the presets."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from autoresearch.errors import SetupError


def systems(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Show this one's coordinates.")] = None,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="Show how the two differ.")] = None,
) -> None:
    """List the preset systems, show one, or show how two differ."""
    from autoresearch.program.program import from_flags
    from autoresearch.program.systems import preset_names
    from autoresearch.report.outline import Section
    from autoresearch.report.terminal import tables

    names = preset_names() if name is None else [name]
    if other:
        names.append(other)
    try:
        chosen = [from_flags({"system": text}, Path.cwd()).system for text in names]
    except SetupError as error:
        raise SetupError(str(error).replace("--system", "systems", 1)) from error
    if name is None:
        rows = [[system.name, system.about] for system in chosen]
        print(tables([Section("Presets, for --system or `system` in program.md", rows, ["Name", "What it does"])]))
        return

    sections = []
    for system in chosen:
        if system.about:
            lines = [[system.about]]
            if system.omits:
                lines.append([f"Left out: {system.omits}"])
            sections.append(Section(system.name, lines))
    settings = [system.coordinates() for system in chosen]
    keys = [key for key in dict.fromkeys(key for own in settings for key in own) if not key.endswith(".prompt")]
    rows = [[key, *(_spell(own.get(key)) for own in settings)] for key in keys]
    title = "Coordinates"
    if other:
        rows = [row for row in rows if row[1] != row[2]]
        title = "Where they differ" if rows else "They come to the same settings"
    columns = ["", *(system.name for system in chosen)] if rows else []
    print(tables([*sections, Section(title, rows, columns)]))


def _spell(value: Any) -> str:
    if value is None:
        return "-"
    if value == ["*"]:
        return "all"
    if isinstance(value, list):
        return "; ".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
