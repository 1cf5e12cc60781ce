from pathlib import Path


def verify() -> None:
    """Check the gain: the baseline against the best, on three new seeds."""
    from autoresearch.cli.report import print_report
    from autoresearch.cli.view import watching
    from autoresearch.commands.signals import drive
    from autoresearch.commands.verify import verify_session
    from autoresearch.record.workspace import Workspace

    workspace = Workspace.find(Path.cwd())
    with workspace.lock(), watching() as view:
        history = drive(verify_session(workspace, view))
    print_report(workspace, history)
