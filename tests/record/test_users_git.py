"""Whatever git commands the user runs, in a night or between two, nothing of theirs is lost."""

import json
import os
import random
import re

import pytest
from forks import Fork, hold, start
from spaces import wait_until

NOTES = "".join(f"\n\n# note {number}: none\n" for number in range(12))


def gc(toy):
    toy.git("reflog", "expire", "--expire=now", "--all")
    toy.git("gc", "-q", "--prune=now")


def named_by_the_journals(toy):
    text = "".join(path.read_text() for path in toy.root.glob(".autoresearch/sessions/*/journal.jsonl"))
    return set(re.findall(r'"([0-9a-f]{40})"', text))


def assert_whole(toy):
    reachable = {line[:40] for line in toy.git("rev-list", "--objects", "--all").splitlines()}
    assert named_by_the_journals(toy) <= reachable
    toy.git("fsck", "--connectivity-only")


def commit_a_change(toy, old, new):
    toy.edit("params.py", old, new)
    toy.git("commit", "-qam", "My fix")


def test_a_keep_and_an_undo_are_merged_with_the_users_commit(toy):
    with hold(toy, 4.0) as held:
        runner = start(toy, "A=4.0", "B=4.0")
        held()
        commit_a_change(toy, "SLEEP = 0", "SLEEP = 0.0")
    assert "the branch has your change beside #1, unmeasured" in runner.finish()
    assert toy.read("params.py") == "A = 4.0\nB = 4.0\nNOISE = 0\nSLEEP = 0.0\n"
    toy.cli("undo", 1)
    assert toy.read("params.py") == "A = 5.0\nB = 4.0\nNOISE = 0\nSLEEP = 0.0\n"
    assert toy.git("status", "--porcelain") == "?? results.tsv"
    assert any("not of your version" in warning for warning in toy.report()["warnings"])


def test_a_keep_that_collides_is_not_applied_nor_is_what_builds_on_it(toy):
    with hold(toy, 4.0) as held:
        runner = start(toy, "A=4.0", "B=4.0", flags=["--tag", "t"])
        held()
        commit_a_change(toy, "A = 5.0", "A = 7.0")
    assert "on the lines that #1 changes, and your version stays" in runner.finish()
    assert toy.git("show", "HEAD:params.py").startswith("A = 7.0\nB = 5.0\n")
    assert toy.git("show", "refs/autoresearch/t/2:params.py").startswith("A = 4.0\nB = 4.0\n")


def test_an_undo_that_would_lose_a_commit_is_refused(toy):
    toy.run("A=4.0")
    commit_a_change(toy, "A = 4.0", "A = 3.0")
    assert "You have committed a change" in toy.cli("undo", 1, status=2).stderr


def test_undoing_a_tried_edit_leaves_what_was_committed_before_it(toy):
    toy.run("A=4.0")
    commit_a_change(toy, "SLEEP = 0", "SLEEP = 0.0")
    toy.edit("params.py", "B = 5.0", "B = 4.0")
    toy.cli("try", "-m", "my idea")
    toy.cli("undo", 2)
    assert toy.git("show", "HEAD:params.py") == "A = 4.0\nB = 5.0\nNOISE = 0\nSLEEP = 0.0"


def test_a_keep_waits_for_a_rebase(toy):
    with hold(toy, 4.0) as held:
        runner = start(toy, "A=4.0", "time.sleep(60)", flags=["--tag", "t"])
        held()
        commit_a_change(toy, "SLEEP = 0", "SLEEP = 0.0")
        toy.call("git", "rebase", "-q", "--exec", "exit 1", "HEAD~1", status=1)
    wait_until(lambda: "is being rebased" in runner.text)
    toy.git("commit", "-q", "--amend", "-m", "Reworded")
    toy.git("rebase", "--continue")
    toy.cli("stop", "--now")
    runner.finish()
    assert toy.git("log", "-2", "--format=%s").splitlines() == ["set A=4.0", "Reworded"]


def test_a_merged_proposal_that_waits_outlasts_gc(toy):
    toy.configure(overlap=True)
    with hold(toy, 4.0) as held:
        runner = start(toy, "A=4.0", "B=4.0")
        held()
        wait_until(lambda: "2-on-1" in toy.git("for-each-ref"))
        gc(toy)
    runner.finish()
    assert toy.column("score")[-1] == "8.000000"


@pytest.mark.parametrize("command", [["clean", "-qfdx"], ["stash", "-q", "--all"]])
def test_the_journal_outlasts_its_folder_in_a_night(toy, command):
    with hold(toy, 3.0) as held:
        runner = start(toy, "A=4.0", "A=3.0", "B=4.0", "time.sleep(60)")
        held()
        toy.git(*command)
    wait_until(lambda: len(toy.events("turn_began")) == 4)
    assert "Another runner" in toy.cli("run", "--agent", "tuner", status=2).stderr
    toy.cli("stop", "--now")
    assert "prompts, logs and artifacts so far are gone" in runner.finish()
    assert toy.column("score") == ["10.000000", "9.000000", "8.000000", "7.000000"]
    assert toy.report()["session"]["kept"] == 3


def test_between_nights_it_says_what_is_gone(toy):
    toy.git("rm", "-q", "--cached", "program.md")
    toy.git("commit", "-qm", "As after `init`")
    program = toy.read("program.md")
    toy.run("A=4.0", flags=["--tag", "one"])
    toy.git("clean", "-qfd")
    assert "The last version that a session saw is" in toy.run("B=4.0", status=2).stderr
    toy.git("clean", "-qfdx")
    toy.write("program.md", program)
    assert "The journal of session one is not in .autoresearch/" in toy.run("B=4.0").stdout
    assert toy.read("params.py").startswith("A = 4.0\nB = 4.0\n")


def test_deleted_refs_are_named(toy):
    with hold(toy, 4.0) as held:
        runner = start(toy, "A=4.0")
        held()
        runner.kill()
        runner.wait()
    for ref in toy.git("for-each-ref", "--format=%(refname)", "refs/autoresearch").split():
        toy.git("update-ref", "-d", ref)
    gc(toy)
    assert "Git no longer has the code of #1 (" in toy.cli("run", status=2).stderr
    toy.run("B=4.0", flags=["--new"])


class User:
    """Works beside a session. Each line that they write is unique, so that it can be looked for afterwards."""

    def __init__(self, toy, chance):
        self.toy, self.chance = toy, chance
        self.gate = toy.base / "turns"
        self.runner = None
        self.turns = 0
        self.committed, self.uncommitted, self.subjects = [], [], []

    def write(self):
        """In the file that the agent edits, or in another."""
        line = f"mine-{self.chance.getrandbits(32):08x}"
        text = self.toy.read("params.py")
        if self.chance.random() < 0.7 and (free := re.findall(r"# note \d+: none", text)):
            note = self.chance.choice(free)
            self.toy.edit("params.py", note, note.replace("none", line))
        else:
            self.toy.write("theirs.txt", f"{self.toy.read('theirs.txt')}{line}\n")
        self.uncommitted.append(line)

    def commit(self, *flags):
        self.write()
        subject = f"My commit {self.uncommitted[-1]}"
        if flags and self.toy.git("log", "-1", "--format=%s") in self.subjects:
            self.subjects.pop()
        self.toy.git("commit", "-qam", subject, *flags)
        self.subjects.append(subject)
        self.committed += self.uncommitted
        self.uncommitted = []

    def amend(self):
        self.commit("--amend")

    def stash(self):
        self.write()
        self.toy.git("stash", "-q")
        self.keep()
        # A keep leaves a file with uncommitted edits alone, so the stash may hold an older A, and conflict.
        if self.toy.call("git", "stash", "pop", "-q", status=None).returncode:
            self.toy.git("checkout", "--theirs", "params.py")
            self.toy.git("reset", "-q")
            self.toy.git("stash", "drop", "-q")

    def clean(self):
        self.toy.git("clean", "-qfd")

    def gc(self):
        gc(self.toy)

    def keep(self):
        """Let the agent take one turn, whose edit is better."""
        self.resume()
        self.turns += 1
        verdicts = len(self.toy.events("judged"))
        self.gate.write_text(f"{len(self.toy.events('turn_began'))} {1000 - self.turns}")
        wait_until(lambda: len(self.toy.events("judged")) > verdicts)
        if self.chance.random() < 0.3:  # perhaps while the keep lands
            self.kill()
        self.resume()

    def try_(self):
        self.kill()
        self.turns += 1
        value = 1000 - self.turns if self.chance.random() < 0.5 else 2000 + self.turns
        self.toy.write("params.py", re.sub(r"B = .*", f"B = {value}", self.toy.read("params.py")))
        Fork(self.toy, "try", "-m", "my idea").finish()
        assert f"B = {value}\n" in self.toy.read("params.py")

    def undo(self):
        self.kill()
        kept = [e["number"] for e in self.toy.events("judged") if e["number"] and e["verdict"]["status"] == "keep"]
        number = self.chance.choice(kept or [1])
        command = Fork(self.toy, "undo", number)
        assert command.wait() in (0, 1, 2)
        if command.returncode == 0:  # lines that were uncommitted at a `try` are part of the edit that is taken back
            edit = self.toy.git("show", "--unified=0", f"refs/autoresearch/t/kept/{number}")
            self.committed = [line for line in self.committed if line not in edit]
            self.uncommitted = [line for line in self.uncommitted if line not in edit]
        assert "Traceback" not in command.text

    def kill(self):
        if self.runner:
            self.runner.kill()
            self.runner.wait()
            self.runner = None
            wait_until(lambda: not list((self.toy.root / ".git").glob("**/*.lock")))

    def resume(self):
        """Until the runner waits for the agent, with git and the log up to date."""
        toy = self.toy
        if not self.runner:
            launches = len(toy.events("launched"))
            wait = f"while open({str(self.gate)!r}).read().split()[:1] != [str(turn)]: time.sleep(0.02)"
            edit = f"put('A', open({str(self.gate)!r}).read().split()[1]); print('an idea')"
            self.runner = start(toy, f"{wait}\n{edit}", experiments=1000, flags=["--tag", "t"])
            wait_until(lambda: len(toy.events("launched")) > launches or self.runner.poll() is not None)

        def is_at_rest():
            assert self.runner.poll() is None, self.runner.text
            events = toy.events()
            turns = [e for e in events if e["type"] in ("launched", "turn_began", "turn_ended")]
            keeps = [e for e in events if e["type"] == "judged" and e["number"] and e["verdict"]["status"] == "keep"]
            return turns[-1]["type"] == "turn_began" and len(keeps) == sum(e["type"] == "landed" for e in events)

        wait_until(is_at_rest)

    def check(self):
        toy = self.toy
        on_the_branch = toy.git("show", "autoresearch/t:params.py", "autoresearch/t:theirs.txt")
        in_the_files = toy.read("params.py") + toy.read("theirs.txt")
        assert [line for line in self.committed if line not in on_the_branch] == []
        assert [line for line in self.committed + self.uncommitted if line not in in_the_files] == []
        assert set(self.subjects) <= set(toy.git("log", "--format=%s", "autoresearch/t").splitlines())


@pytest.mark.parametrize("seed", range(int(os.environ.get("GIT_SEEDS", 1))))
def test_the_users_commands_mixed_with_keeps_try_undo_and_kills(toy, seed):
    toy.write("params.py", f"A = 1000\n\n\nB = 1000\n\n\nNOISE = 0\nSLEEP = 0\n{NOTES}")
    toy.write("theirs.txt", "")
    toy.commit()
    user = User(toy, chance := random.Random(seed))
    user.gate.write_text("")
    user.resume()
    steps = [user.write, user.commit, user.amend, user.stash, user.clean, user.gc, user.try_, user.undo, user.kill]
    steps = 2 * [*steps, user.keep, user.keep]
    chance.shuffle(steps)
    for step in steps:
        step()
        user.check()
    user.kill()
    gc(toy)
    assert_whole(toy)

    toy.run("A=1", flags=["--new", "--tag", "next"])
    user.check()
    assert json.loads(toy.cli("report", "--json", "--tag", "t").stdout)["kept"] > 1
