"""Parse, call, print. Each command imports what it needs when it is called, so that --help is instant."""

import os
import sys

import typer

from autoresearch.cli import (
    compare,
    doctor,
    export,
    init,
    report,
    run,
    show,
    status,
    stop,
    sync,
    systems,
    trial,
    verify,
)
from autoresearch.errors import AutoresearchError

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
    verify.verify,
    trial.try_,
    trial.undo,
    export.export,
    sync.sync,
    init.init,
    doctor.doctor,
    compare.compare,
    systems.systems,
):
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    for variable in (
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
    ):  # left by a hook, they would misdirect every git call
        os.environ.pop(variable, None)
    try:
        app(prog_name="autoresearch")
    except (AutoresearchError, OSError) as error:
        from autoresearch.process.secrets import redact

        print(redact(str(error)), file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
