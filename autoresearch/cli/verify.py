from pathlib import Path


def verify() -> None:
    """Check the gain: the baseline against the best, on three new seeds."""
    from autoresearch.cli.report import print_report
    from autoresearch.cli.view import watching
    from autoresearch.record.workspace import Workspace
    from autoresearch.session.driver import drive
    from autoresearch.session.launch import verify_session

    workspace = Workspace.find(Path.cwd())
    with workspace.lock(), watching() as view:
        history = drive(verify_session(workspace, view))
    print_report(workspace, history)
