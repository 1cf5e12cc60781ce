"""Sessions whose runner is killed again and again, and what must hold however that falls.

The agent and the scorer write what they really did to a file of their own, so the journal is not its own witness.
"""

import os
import random
import re
import shlex
import signal
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from forks import Fork, replace_call
from spaces import wait_until

from autoresearch.process.child import Child
from autoresearch.record import checkout
from autoresearch.record.git import Git
from autoresearch.record.journal import Journal
from autoresearch.record.record import Record
from autoresearch.record.results import Results

MODES = {"serial": {"overlap": False}, "overlap": {"overlap": True}, "workers": {"workers": 2}}
EXPERIMENTS = 5
READING = {"rev-parse", "ls-files", "ls-tree", "diff-tree", "diff", "cat-file", "var", "merge-base", "for-each-ref"}
READING |= {"check-ref-format", "check-ignore", "hash-object"}

# Each leaves a child behind, which only the runner or its warden can end.
SCORER = """\
sleep 600 &
. ./built.sh
test $AUTORESEARCH_SEED = 500 || echo run >> "$WITNESS"
test $CRASH = 0 || { echo "error: idea $CRASH is broken"; exit 1; }
echo "loss: $((A + B))"
"""
BUILD = "sleep 600 & while read line; do echo $line; done < params.sh > built.sh"
AGENT = """\
sleep 600 &
. ./params.sh
t=$AUTORESEARCH_TURN CRASH=0
echo "turn $t" >> "$WITNESS"
case $(((t * t / 3 + t + SALT) % 7)) in
    0|3) A=$((5000 - t));;
    1|5) B=$((5000 - t));;
    2) A=$((9000 + t));;
    4) CRASH=$t;;
    6) B=$((9000 + t)) strays=yes;;
esac
printf 'A=%s\\nB=%s\\nCRASH=%s\\n' $A $B $CRASH > params.sh
echo "note $t" >> "$AUTORESEARCH_NOTEBOOK"
case $(((t + SALT / 4) % 2)) in
    0) "$PYTHON" -IS "$CALL" '{"tool": "trial", "arguments": {}}';;
    1) "$PYTHON" -IS "$CALL" '{"tool": "shell", "arguments": {"command": "sleep 600 & echo harm >> score.sh"}}';;
esac
test $strays && echo "true $t" >> score.sh  # only now, since the shell tool would put it back
test $((t % 4)) = $((SALT % 4)) && sweep=', "sweep": {"ranges": {"A": [4900, 5100]}, "experiments": 2}'
echo "{\\"description\\": \\"turn $t\\"$sweep}"
"""
# What `autoresearch trial` does, but it starts in a tenth of the time, so that short lives reach it.
CALL = """\
import os, socket, sys
with socket.socket(socket.AF_UNIX) as runner:
    runner.connect(os.environ["AUTORESEARCH_TOOLS"])
    runner.sendall(sys.argv[1].encode() + b"\\n")
    runner.recv(1)
"""
THEIRS = {"edited.txt": "uncommitted", "staged.txt": "working", "untracked.txt": "mine", "ignored.txt": "mine too"}


@dataclass
class Killer:
    """Kills at steps where it has not killed before, or else at random moments.

    A step is anything that changes a file or starts a process. It is named by the last event before it.
    """

    chance: random.Random
    most: int
    share: float = 1.0  # of the new steps
    longest_life: float | None = None  # in seconds; with this, the moments are random
    only: str = ""  # the steps whose name has this in it
    steps: set = field(default_factory=set)
    kills: int = 0

    def arm(self, note):
        """In the runner's process."""
        if self.kills >= self.most or self.longest_life:
            return
        last, since, lock = ["start"], Counter(), threading.Lock()

        def reach(step):
            with lock:
                since[step] += 1
                name = f"{last[0]}: {step} {since[step]}"
                if self.only in name and name not in self.steps and self.chance.random() < self.share:
                    note.write_text(name)
                    os.kill(os.getpid(), signal.SIGKILL)

        def append(call, journal, event):
            reach(f"before {event.type}")
            call()
            last[0] = f"{event.type} {event.verdict.status}" if event.type == "judged" else event.type
            since.clear()
            reach("written")

        def after(name):
            def step(call, *arguments):
                result = call()
                if (label := name or arguments[1]) not in READING:
                    reach(label)
                return result

            return step

        replace_call(Journal, "append", append)
        replace_call(Git, "raw", after(None))
        replace_call(Child, "_start", after("child"))
        replace_call(Results, "append", after("row"))
        replace_call(checkout, "_write", after("file"))

    def watch(self, runner, note):
        """In the test's process. Returns whether the runner was killed."""
        if self.longest_life and self.kills < self.most:
            time.sleep(self.chance.uniform(0, self.longest_life))
            runner.kill()
        if runner.wait() != -signal.SIGKILL:
            return False
        self.kills += 1
        self.chance.random()  # so that the next fork draws other numbers
        if not self.longest_life:
            self.steps.add(note.read_text())
        return True


def write_late(kind):
    """The fault that the suite must notice: this kind of event is written only after the step that it announces."""
    append, held = Journal.append, []

    def late(journal, event):
        held.append(event)
        if event.type == kind or (event.type == "turn_began" and len(held) > 1):  # a turn may start before the row
            return
        while held:
            append(journal, held.pop(0))

    Journal.append = late


class Night:
    def __init__(self, space, mode, salt):
        self.space, self.witness = space, space.base / "witness" / "steps"
        self.witness.parent.mkdir()
        self.witness.touch()
        self.journal = space.root / ".autoresearch/sessions/night/journal.jsonl"
        self.earlier = {}
        space.env |= {"WITNESS": str(self.witness), "SALT": str(salt)}
        space.env |= {"PYTHON": sys.executable, "CALL": str(space.base / "call.py")}
        (space.base / "agent.sh").write_text(AGENT)
        (space.base / "call.py").write_text(CALL)
        space.write("params.sh", "A=5000\nB=5000\nCRASH=0\n")
        space.write("score.sh", SCORER)
        space.write("program.md", "---\n---\nMake the loss small.\n")
        space.write("results.tsv", "commit\tloss\tmemory_gb\tstatus\tdescription\n")
        space.write(".gitignore", "ignored.txt\n")
        for name in ("edited.txt", "staged.txt"):
            space.write(name, "committed")
        writable = [str(self.witness.parent)]
        agent = {"name": "command", "command": f". {shlex.quote(str(space.base / 'agent.sh'))}", "writable": writable}
        task = {"edit": ["params.sh"], "run": ". ./score.sh", "metric": "loss", "direction": "minimize"}
        space.configure(**task, **MODES[mode], agent=agent, writable=writable, rigor="fast")
        space.configure(build=BUILD)
        space.commit()
        self.main = space.git("rev-parse", "main")
        space.write("staged.txt", "staged")
        space.git("add", "staged.txt")
        for name, text in THEIRS.items():
            space.write(name, text)

    def live(self, killer, late=None):
        """To the session's end, through every kill."""
        note = self.witness.with_name("killed-at")  # the thread that starts a child is confined as that child is

        def prepare():
            if late:
                write_late(late)
            killer.arm(note)
            self._check_once_resumed()

        while not any(event["final"] for event in self.space.events("stopped")):
            runner = Fork(self.space, "run", "--tag", "night", "--max-experiments", EXPERIMENTS, prepare=prepare)
            if not killer.watch(runner, note):
                runner.finish()
            self.check_at_any_moment()
        self.check_up_to_date()
        self.check_at_the_end()

    def _check_once_resumed(self):
        """In the runner's process, since the next kill may come before the session's end."""
        checked = []

        def publish(call, record, *_):
            due = len(record.history.judged)
            notes = call()
            if not checked and due:
                checked.append(self.check_up_to_date(due))
            return notes

        replace_call(Record, "publish", publish)

    def check_at_any_moment(self):
        space = self.space
        wait_until(lambda: not space.workers(), 30)
        assert {name: space.read(name) for name in THEIRS} == THEIRS, "the user's files changed"
        verdicts, turns = space.events("judged"), [event["turn"] for event in space.events("turn_began")]
        assert len(space.rows()) <= len(verdicts), "a row is ahead of the journal"
        keeps = sum(event["verdict"]["status"] == "keep" for event in verdicts if event["number"])
        landed = space.git("log", "--branches", "--format=%s").count("turn ")
        assert landed <= keeps, "the branch is ahead of the journal"
        if not space.events("run_ended"):  # with no baseline, the session begins again
            self.witness.write_text("")
            return
        seen = Counter(self.witness.read_text().splitlines())
        assert seen.pop("run", 0) <= len(space.events("run_began")), "a run is ahead of the journal"
        assert not seen - Counter(f"turn {turn}" for turn in set(turns)), "a turn is ahead of the journal"
        for path in (self.journal, space.root / "results.tsv"):
            text = path.read_text()
            assert text.startswith(self.earlier.get(path, "")), f"earlier lines of {path.name} changed"
            self.earlier[path] = text[: text.rfind("\n") + 1]

    def check_up_to_date(self, due=None):
        """With `due`, the runner is at work, and verdicts after that many may still wait for their rows."""
        space = self.space
        verdicts = space.events("judged")
        if due:
            verdicts = verdicts[: max(due, len(space.rows()))]
        assert space.column("status") == [event["verdict"]["status"] for event in verdicts], "rows lost or doubled"
        best = [event["number"] for event in verdicts if event["verdict"]["status"] == "keep"][-1]
        shown = space.git("show", f"refs/autoresearch/night/{best}:params.sh", "HEAD:params.sh", ":params.sh")
        assert shown + "\n" == 3 * space.read("params.sh"), "the best is not checked out"

    def check_at_the_end(self):
        space, rows = self.space, self.space.rows()
        assert sorted(event["number"] for event in space.events("judged")) == list(range(EXPERIMENTS + 1))
        proposed = [event["turn"] for event in space.events("turn_ended") if "proposal" in event]
        taken = [event["turn"] for event in space.events() if event["type"] in ("opened", "dropped")]
        assert len(set(taken)) == len(taken), "an idea was tried twice"
        # A combination or a sweep's point goes ahead of an idea that waits, and may take its place in the budget.
        by_the_runner = {event["turn"] for event in space.events("turn_began") if event["agent"] == "the runner"}
        left = set(proposed) - set(taken) - by_the_runner
        gone_ahead = [turn for turn in by_the_runner if turn > min(left, default=0)]
        assert len(left) <= len(gone_ahead), "an idea was lost"
        runs = space.runs() + space.runs("check")
        assert len(set(runs)) == len(runs), "a run was counted twice"
        assert not space.events("run_lost")
        points = Counter(re.findall(r"tuning #\d+", space.read("results.tsv")))
        assert max(points.values(), default=0) <= 2, "a point of a sweep was doubled"
        answered = {f"note {turn}" for turn in re.findall(r"\tturn (\d+)\n", space.read("results.tsv"))}
        assert answered <= set(space.events("noted")[-1]["text"].splitlines()), "a note was lost"

        best = None
        for row in rows:
            a, b, crash = map(int, re.findall(r"\d+", space.git("show", f"{row['commit']}:params.sh")))
            if space.git("show", f"{row['commit']}:score.sh") != SCORER.rstrip():
                expected = ("discard", "nan")
            elif crash:
                expected = ("crash", "0.000000")
            else:
                expected = ("keep" if best is None or a + b < best else "discard", f"{a + b:.6f}")
                best = min(best or a + b, a + b)
            assert (row["status"], row["score"]) == expected, f"{row} should be {expected}"

        kept = [row["commit"] for row in rows if row["status"] == "keep"]
        *commits, _ = space.git("log", "--reverse", "--format=%H", "main..autoresearch/night").split()  # and the log's
        assert [commit[:7] for commit in commits] == kept
        assert space.git("branch", "--format=%(HEAD)%(refname:short)").split() == ["*autoresearch/night", "main"]
        assert space.git("rev-parse", "main") == self.main
        assert space.git("status", "--porcelain").splitlines() == ["MM staged.txt", "?? untracked.txt"]
        assert space.git("show", ":staged.txt") == "staged"
