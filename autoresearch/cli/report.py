import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from autoresearch.cli import options
from autoresearch.errors import SetupError

if TYPE_CHECKING:
    from autoresearch.history.fold import History
    from autoresearch.record.workspace import Workspace


def report(
    file: Annotated[Path | None, Argument(help="A log of results. By default, this workspace's.")] = None,
    tag: Annotated[str | None, Option(metavar="NAME", help="Only this session. By default, the whole log.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="The log's column that holds the score.")] = None,
    direction: Annotated[str | None, Option(metavar="WAY", help="minimize or maximize.")] = None,
    as_json: options.Json = False,
    as_markdown: Annotated[bool, Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one offline page.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the progress, as .png, .svg or .pdf.")] = None,
    memory: Annotated[bool, Option("--memory", help="Print what the next session will remember.")] = False,
    suggest: Annotated[bool, Option("--suggest", help="Have the agent draft the next program.md.")] = False,
    agent: options.Agent = None,
    model: options.Model = None,
    agent_command: options.AgentCommand = None,
) -> None:
    """Summarise results.tsv, ours or anyone's: what worked, how sure that is, what it cost and what to try next."""
    from autoresearch.commands.report import gather_report
    from autoresearch.process import optional_packages
    from autoresearch.record.workspace import Workspace
    from autoresearch.report import markdown, terminal

    if sum([as_json, as_markdown, memory, suggest]) > 1 or ((memory or suggest) and (html or plot)):
        raise SetupError("--json and --markdown exclude each other, and --memory and --suggest each stand alone.")
    if memory:
        from autoresearch.commands.suggest import remembered

        print(remembered(Workspace.find(Path.cwd())) or "There is nothing to remember yet.")
        return
    gather = partial(gather_report, Path.cwd(), file, tag, metric, direction)
    workspace, summary = gather()
    if suggest:
        from autoresearch.cli.suggest import offer_a_draft

        flags = options.given(agent=agent, model=model, agent_command=agent_command)
        offer_a_draft(Workspace.find(Path.cwd()), flags, summary.suggestions)
        return
    if plot:
        if advice := optional_packages.lack_of(optional_packages.PLOT):
            raise SetupError(advice)
        from autoresearch.report.plot import save

        save(summary, _to_write("--plot", plot, file))
    if html:
        from autoresearch.commands import static_page

        page = static_page.render(workspace, summary, lambda read: gather(read)[1])
        _to_write("--html", html, file).write_text(page, "utf-8")
    if as_json:
        print(json.dumps(summary.as_json(), indent=2))
    elif as_markdown:
        print(markdown.render(summary))
    else:
        print(terminal.report(summary))
    for path in filter(None, (plot, html)):
        print(f"Wrote {path}.", file=sys.stderr)


def _to_write(flag: str, path: Path, log: Path | None) -> Path:
    is_the_log = log is not None and path.resolve() == log.resolve()
    if is_the_log or path.is_dir() or path.suffix.lower() in (".tsv", ".csv", ".md", ".py"):
        raise SetupError(f"{flag} names the file to write, and {path} does not look like one to replace.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def print_report(workspace: "Workspace", history: "History") -> None:
    from autoresearch.report import terminal
    from autoresearch.report.sources import gather_session

    print(f"\n{terminal.report(gather_session(workspace, history))}")
