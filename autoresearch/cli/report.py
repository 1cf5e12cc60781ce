import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.errors import SetupError

if TYPE_CHECKING:
    from autoresearch.history.fold import History
    from autoresearch.record.workspace import Workspace
    from autoresearch.report.outline import Section
    from autoresearch.report.summary import Summary


def report(
    file: Annotated[Path | None, Argument(help="A log of results. By default, this workspace's.")] = None,
    tag: Annotated[str | None, Option(metavar="NAME", help="Only this session. By default, the whole log.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="The log's column that holds the score.")] = None,
    direction: Annotated[str | None, Option(metavar="WAY", help="minimize or maximize.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one offline page.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the progress, as .png, .svg or .pdf.")] = None,
    memory: Annotated[bool, Option("--memory", help="Print what the next session will remember.")] = False,
    suggest: Annotated[bool, Option("--suggest", help="Have the agent draft the next program.md.")] = False,
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
) -> None:
    """Summarise results.tsv, ours or anyone's: what worked, how sure that is, what it cost and what to try next."""
    from autoresearch.record.workspace import Workspace

    if as_json + markdown + memory + suggest > 1 or ((memory or suggest) and (html or plot)):
        raise SetupError("--json and --markdown exclude each other, and --memory and --suggest each stand alone.")
    if memory:
        from autoresearch.session.suggest import remembered

        return print(remembered(Workspace.find(Path.cwd())) or "There is nothing to remember yet.")
    workspace, summary = _gather(file, tag, metric, direction)
    if suggest:
        from autoresearch.cli import suggest as drafting

        flags = options.given(agent=agent, model=model, agent_command=agent_command)
        return drafting.suggest(Workspace.find(Path.cwd()), flags, summary.suggestions)
    for flag, path in (("--html", html), ("--plot", plot)):
        if path and (path.is_dir() or path.suffix.lower() in (".tsv", ".csv", ".md", ".py") or _is_same(path, file)):
            raise SetupError(f"{flag} names the file to write, and {path} does not look like one to replace.")
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
    if plot:
        from autoresearch.report.plot import save

        save(summary, plot)
    if html:
        from autoresearch.report import page

        html.write_text(page.render(summary, workspace), "utf-8")
    if as_json:
        print(json.dumps(summary.as_json(), indent=2))
    elif markdown:
        from autoresearch.report.markdown import render

        print(render(summary), end="")
    else:
        _print(summary)
    for path in filter(None, (plot, html)):
        print(f"Wrote {path}.", file=sys.stderr)
    return None


def _is_same(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()


def _gather(
    file: Path | None, tag: str | None, metric: str | None, direction: str | None
) -> tuple["Workspace | None", "Summary"]:
    from autoresearch.program.program import load
    from autoresearch.program.settings import read_direction
    from autoresearch.record.workspace import PROGRAM, Workspace
    from autoresearch.report.sources import gather, gather_session

    if tag:
        if file or metric or direction:
            raise SetupError("--tag reads a session's journal, so it takes no file, --metric or --direction.")
        here = Workspace.find(Path.cwd())
        return here, gather_session(here, here.session(tag))
    try:
        way = read_direction(direction) if direction else None
    except ValueError as error:
        raise SetupError(f"--direction: {error}") from error
    workspace = task = None
    with suppress(SetupError):  # a log can be read without a workspace, or with a broken program.md
        workspace = Workspace.find(file.resolve().parent if file else Path.cwd())
        task = load(workspace.root / PROGRAM).settings.task
    return workspace, gather(file, workspace, task, metric, way)


def print_report(workspace: "Workspace", history: "History") -> None:
    from autoresearch.report.sources import gather_session

    summary = gather_session(workspace, history)
    with suppress(OSError):  # the terminal was closed, and the session has still ended well
        print()
        _print(summary)


def _print(summary: "Summary") -> None:
    from autoresearch.report import terminal

    print(terminal.report(summary))


def print_sections(sections: list["Section"]) -> None:
    from autoresearch.report import terminal

    print(terminal.tables(sections))
