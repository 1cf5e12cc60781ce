from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from autoresearch.errors import SetupError

if TYPE_CHECKING:
    from autoresearch.search.system import System


def systems(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Show this one's coordinates.")] = None,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="Show how the two differ.")] = None,
) -> None:
    """List the preset systems, show one, or show how two differ."""
    from autoresearch.cli.report import print_sections
    from autoresearch.program.systems import preset_names
    from autoresearch.report.outline import Section

    if name is None:
        rows = [[s.name, s.about] for s in map(_load, preset_names())]
        return print_sections(
            [Section("Presets, for --system or `system` in program.md", rows, ["Name", "What it does"])]
        )
    chosen = [_load(text) for text in filter(None, (name, other))]
    tables = [system.coordinates() for system in chosen]
    keys = [key for key in dict.fromkeys(key for table in tables for key in table) if not key.endswith(".prompt")]
    rows = [[key, *(_spell(table.get(key)) for table in tables)] for key in keys]
    rows = [row for row in rows if len(row) == 2 or row[1] != row[2]]
    sections = [
        Section(system.name, [[system.about], [f"Left out: {system.omits}"]]) for system in chosen if system.about
    ]
    title = "Coordinates" if not other else "Where they differ" if rows else "They come to the same settings"
    return print_sections([*sections, Section(title, rows, ["", *(system.name for system in chosen)] if rows else [])])


def _load(name: str) -> "System":
    from pydantic import ValidationError

    from autoresearch.program.systems import read_system
    from autoresearch.search.system import System

    try:
        return System.model_validate(read_system(name, Path.cwd()))
    except ValidationError as error:
        raise SetupError(
            f"{name}: `{'.'.join(map(str, error.errors()[0]['loc']))}`: {error.errors()[0]['msg']}"
        ) from error
    except ValueError as error:
        raise SetupError(str(error).capitalize()[:1] + str(error)[1:]) from error


def _spell(value: Any) -> str:
    if isinstance(value, list):
        return "all" if value == ["*"] else "; ".join(map(str, value))
    return "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
