"""The user's spreadsheet and git settings. test_resume.py has their edits, commits, switches and second runner."""

import hashlib
import itertools
import json
import re

import pytest
from forks import Fork, hold, start
from spaces import wait_until

SCORES = ["10.000000", "9.000000", "8.000000"]


def commit_with_a_hash_like_a_number(toy):
    """The session's baseline gets a commit such as 1234e56."""
    content = toy.git("cat-file", "commit", "HEAD")
    texts = (f"{content} {number}\n".encode() for number in itertools.count())
    text = next(
        t for t in texts if re.match(r"[1-9]\d{3}e[1-9]\d", hashlib.sha1(b"commit %d\0%b" % (len(t), t)).hexdigest())
    )
    (toy.base / "commit").write_bytes(text)
    commit = toy.git("hash-object", "-w", "-t", "commit", toy.base / "commit")
    toy.git("update-ref", "HEAD", commit)
    return commit[:7]


@pytest.mark.parametrize(("separator", "encoding"), [("\t", "utf-16"), (",", "utf-8-sig")])
def test_a_spreadsheet_saves_an_older_log_during_a_session(toy, separator, encoding):
    with hold(toy, 3.0) as held:
        baseline = commit_with_a_hash_like_a_number(toy)
        runner = start(toy, "A=4.0", "A=3.0")
        held()
        wait_until(lambda: len(toy.rows()) == 2)
        header = toy.read("results.tsv").splitlines()[0].split("\t")  # it was opened before the second row came
        rows = [header, [f"{float(baseline):.2E}", "10", "0", "keep", '"baseline, my note"']]
        saved = "".join(separator.join(row) + "\r\n" for row in rows).encode(encoding)
        (toy.root / "results.tsv").write_bytes(saved)
    runner.finish()

    assert (toy.root / "results.tsv").read_bytes().startswith(saved)
    report = json.loads(Fork(toy, "report", "--json").finish())
    assert (report["rows"], report["kept"], report["baseline"], report["best"]) == (3, 3, 10, 8)


@pytest.mark.parametrize("stored", ["\n", "\r\n"])
def test_autocrlf(toy, stored):
    toy.write("params.py", toy.read("params.py").replace("\n", stored))
    toy.write("results.tsv", "commit\tloss\tmemory_gb\tstatus\tdescription\n")
    toy.commit()
    toy.git("config", "core.autocrlf", "true")
    toy.git("config", "core.safecrlf", "true")
    for name in ("params.py", "results.tsv"):
        (toy.root / name).unlink()
        toy.git("checkout", name)
    edit = "p = Path('params.py'); p.write_bytes(p.read_bytes().replace(b'5.0', b'4.0', 1))"
    assert "You changed" not in start(toy, edit, edit).finish()

    assert toy.column("score") == SCORES
    assert (toy.root / "params.py").read_bytes().startswith(b"A = 4.0\r\nB = 4.0\r\n")
    assert toy.git("diff", "--numstat", "main", "HEAD", "params.py") == "2\t2\tparams.py"
    assert toy.git("status", "--porcelain") == ""


def test_a_linked_worktree_with_hooks_and_signing(toy):
    first, trace = toy.root, toy.base / "hooks-that-ran"
    toy.git("worktree", "add", "-q", "-b", "side", toy.base / "linked")
    toy.write("params.py", "# unfinished work in the first checkout\n")
    toy.git("config", "commit.gpgSign", "true")
    for hook in ("pre-commit", "post-commit", "post-checkout", "post-index-change", "reference-transaction"):
        toy.write(f".git/hooks/{hook}", f"#!/bin/sh\necho {hook} >> '{trace}'\n")
        (first / ".git/hooks" / hook).chmod(0o755)
    toy.root = toy.base / "linked"
    start(toy, "A=4.0", "B=4.0").finish()

    assert not trace.exists()
    assert toy.column("score") == SCORES
    assert toy.read("params.py").startswith("A = 4.0\nB = 4.0\n")
    assert toy.git("status", "--porcelain") == "?? results.tsv"
    assert toy.git("rev-parse", "side") == toy.git("rev-parse", "main")
    toy.root = first
    assert toy.git("status", "--porcelain", "--branch") == "## main\n M params.py"


def test_a_branch_that_holds_the_only_copy_of_their_edits_is_not_begun_again(toy):
    toy.write("score.py", "raise SystemExit('my unfinished work')\n")
    start(toy, "A=4.0", flags=["--tag", "t"]).finish(2)
    toy.git("switch", "-q", "main")
    assert "belongs to an earlier session" in start(toy, "A=4.0", flags=["--tag", "t"]).finish(2)
    assert "my unfinished work" in toy.git("show", "autoresearch/t:score.py")
