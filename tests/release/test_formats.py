"""What a release stored opens whole in every later one.

formats/N holds a workspace as the release with format N left it, and is never edited: the repository as
`git fast-export` wrote it, .autoresearch/ as state/, the log, and that release's `report --json`. Its first session has
ended, after a `try` and an `undo`. Its second was killed in a run, with a proposal waiting.
"""

import json
import shutil
import subprocess

import pytest
from spaces import PROJECT

from autoresearch.history.events import FORMAT_VERSION
from autoresearch.record.workspace import Workspace

FORMATS = PROJECT / "tests/formats"
RELEASED_FORMATS = [1, 2, 3]


@pytest.fixture(params=RELEASED_FORMATS)
def stored(space, request):
    folder = FORMATS / str(request.param)
    space.git("init", "-q", "-b", "autoresearch/second")
    stream = (folder / "repository.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=space.root, env=space.env, check=True)
    space.git("reset", "-q", "--hard")
    shutil.copy(folder / "results.tsv", space.root)
    shutil.copytree(folder / "state", space.root / ".autoresearch")
    space.write(".autoresearch/.gitignore", "*\n")
    return folder


def assert_holds(new, old, path="report"):
    """A later release may add fields."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_holds(new[name], value, f"{path}.{name}")
    elif isinstance(old, list):
        for index, (item, earlier) in enumerate(zip(new, old, strict=True)):
            assert_holds(item, earlier, f"{path}.{index}")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), path


def without_estimates(value):
    """These are worked out from the stored runs, by a model of the noise that a later release may correct."""
    if isinstance(value, list):
        return [without_estimates(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {name: without_estimates(item) for name, item in value.items() if name not in ("low", "high")}


def test_every_field_of_the_journal_is_read(space, stored):
    journals = Workspace(space.root).journals()
    assert [journal.tag for journal in journals] == ["first", "second"]
    for journal in journals:
        for line, event in zip(journal.path.read_text().splitlines(), journal.events(), strict=True):
            assert_holds(event.model_dump(mode="json"), json.loads(line), event.type)


def test_the_report_still_says_the_same(space, stored):
    report = space.report("--tag", "first")
    released = json.loads((stored / "report.json").read_text())
    del released["suggestions"]  # they are not stored, and a later release may advise better
    assert_holds(report, without_estimates(released))
    then, now = (each["checked"]["high"] - each["checked"]["low"] for each in (released, report))
    assert 0 <= now <= 1.1 * then
    assert "+A=0" in space.cli("show", "first/4").stdout
    space.cli("export", "--to", "best")
    assert space.read("best/model.txt") == "500\n"


def test_the_open_session_resumes(space, stored):
    space.cli("run")
    assert space.read("results.tsv").startswith((stored / "results.tsv").read_text())
    assert space.column("description")[-4:] == ["baseline", *(f"A 500, B {value}" for value in (99, 98, 97))]
    assert (space.report()["session"]["stopped"], space.read("params.sh")) == (
        "reached the limit of 3 experiments",
        "A=500\nB=97\nC=450\n",
    )


def test_a_session_that_a_newer_release_resumed_is_refused(space, stored):
    with (space.root / ".autoresearch/sessions/second/journal.jsonl").open("a") as journal:
        print(json.dumps({"type": "launched", "version": FORMAT_VERSION + 1}), file=journal)
    assert "from a newer autoresearch. Upgrade" in space.cli("run", status=2).stderr
