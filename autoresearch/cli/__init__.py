"""The command line, which parses arguments, calls a command and prints the result.

Each command imports what it needs only when it is called, so that --help is instant.
"""

import errno
import re
import sys
from contextlib import suppress

import typer

from autoresearch.cli import by_hand, compare, doctor, init, report, run, sharing, show, status, stop, systems, tools
from autoresearch.commands.surroundings import one_command
from autoresearch.errors import AutoresearchError, SetupError

app = typer.Typer(
    help="An agent edits, a job trains, and the runner keeps what is better. All night.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    report.report,
    status.status,
    stop.stop,
    show.show,
    stop.verify,
    sharing.split,
    by_hand.try_,
    by_hand.undo,
    sharing.export,
    sharing.sync,
    init.init,
    doctor.doctor,
    compare.compare,
    systems.systems,
    tools.trial,
    tools.shell,
    tools.similar,
):
    app.command(command.__name__.rstrip("_"))(command)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print("autoresearch", version("autoresearch"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


def _explain(error: Exception) -> str:
    if not isinstance(error, OSError) or error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return str(error)
    from autoresearch.process.places import cache_folder

    where = error.filename or f"this folder, the temporary folder or {cache_folder()}"
    return f"The disk is full ({error.strerror}): {where}. Free some space, and the same command goes on."


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        for word in sys.argv[1:]:
            if re.search("[\ud800-\udfff]", word):
                raise SetupError(f"{word!r} is not valid UTF-8. Type it again.")
        with one_command():
            app(prog_name="autoresearch")
    except (AutoresearchError, OSError) as error:
        from autoresearch.process.secrets import redact

        with suppress(OSError):  # the terminal was closed
            print(redact(_explain(error)), file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
