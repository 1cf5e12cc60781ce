"""`run --detach`: start the runner in the background, and stay until it is under way, to show any early error."""

import os
import subprocess
import sys
import time

import typer

from autoresearch.record.workspace import Workspace

SETTLING_SECONDS = 2  # a command that is plainly wrong fails within these


def run_detached(workspace: Workspace, arguments: list[str]) -> None:
    with workspace.lock():  # refuses a second runner before the first one's log is touched
        path = workspace.state / "runner.log"
        path.write_text("")
    began = time.time()
    with path.open("ab") as log:
        command = [sys.executable, "-m", "autoresearch", "run", *arguments]
        runner = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    with path.open(errors="replace") as log:
        try:
            while runner.poll() is None and not _is_under_way(workspace, began):
                print(log.read(), end="", flush=True)
                time.sleep(0.2)
            status = runner.returncode
        except KeyboardInterrupt:
            status = None
        print(log.read(), end="")
    if status is not None:
        raise typer.Exit(status)
    print(
        f"\nThe runner goes on in the background (process {runner.pid}), and writes to {os.path.relpath(path)}.\n"
        "`autoresearch status --watch` shows it and says when you can leave, and `autoresearch stop` ends it."
    )


def _is_under_way(workspace: Workspace, began: float) -> bool:
    for journal in workspace.journals():
        if journal.path.stat().st_mtime >= began - 1:
            starts = (event.at for event in journal.events() if event.type in ("run_began", "turn_began"))
            if any(began < at < time.time() - SETTLING_SECONDS for at in starts):
                return True
    return False
