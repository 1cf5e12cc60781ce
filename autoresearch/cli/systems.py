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

    names = preset_names() if name is None else [name, other] if other else [name]
    try:
        chosen = [from_flags({"system": text}, Path.cwd()).system for text in names]
    except SetupError as error:
        raise SetupError(str(error).replace("--system", "systems", 1)) from error
    if name is None:
        rows = [[system.name, system.about] for system in chosen]
        return print(
            tables([Section("Presets, for --system or `system` in program.md", rows, ["Name", "What it does"])])
        )
    settings = [system.coordinates() for system in chosen]
    keys = [key for key in dict.fromkeys(key for own in settings for key in own) if not key.endswith(".prompt")]
    rows = [[key, *(_spell(own.get(key)) for own in settings)] for key in keys]
    rows = [row for row in rows if len(row) == 2 or row[1] != row[2]]
    sections = [Section(s.name, [[s.about], *[[f"Left out: {s.omits}"]] * bool(s.omits)]) for s in chosen if s.about]
    title = "Coordinates" if not other else "Where they differ" if rows else "They come to the same settings"
    return print(tables([*sections, Section(title, rows, ["", *(s.name for s in chosen)] if rows else [])]))


def _spell(value: Any) -> str:
    if isinstance(value, list):
        return "all" if value == ["*"] else "; ".join(map(str, value))
    return "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
