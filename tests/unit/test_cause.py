"""A journal stores only a failure's message. Its cause has to come back from that."""

import asyncio

import pytest

from autoresearch.history.cause import Cause, stored_cause
from autoresearch.history.values import Task
from autoresearch.judge.pruner import LostRunPruner
from autoresearch.lab.devices import Device
from autoresearch.lab.executor import Outcome
from autoresearch.lab.faults import of_the_command
from autoresearch.lab.job import Job, JobKind
from autoresearch.lab.lab import Lab
from autoresearch.process.child import Exit

TASK = Task(edit=["a"], run="run", holdout="holdout", metric="loss", direction="minimize", require={"ok": "yes"})
FINE = Outcome(Exit(0), [])
FALLING = [(0.0, 5.0), (0.1, 1.0)]


class Replay:
    def __init__(self, text, outcome, stream="stdout"):
        self.stream = stream
        self.text = text
        self.outcome = outcome

    async def execute(self, job, on_line):
        for line in self.text.splitlines():
            on_line(line, self.stream)
        return self.outcome


@pytest.mark.parametrize(
    ("kind", "text", "outcome", "cause"),
    [
        (JobKind.RUN, "loss: 1\nok: yes", FINE, None),
        (JobKind.RUN, "loss: 1\nok: yes", Outcome(Exit(0), ["own.txt"]), None),
        (JobKind.RUN, "loss: 1\nok: yes", Outcome(Exit(0), ["score.py"]), Cause.FROZEN_FILE),
        (JobKind.RUN, "loss: 1\nok: yes", Outcome(Exit(1), []), Cause.EXIT_STATUS),
        (JobKind.RUN, "", Outcome(Exit(-9, timed_out=True), []), Cause.TIMEOUT),
        (JobKind.RUN, "", Outcome(Exit(-9, out_of_memory=True), []), Cause.OUT_OF_MEMORY),
        (JobKind.RUN, "", Outcome(Exit(0), [], has_vanished=True), Cause.COPY_LOST),
        (JobKind.RUN, "ok: yes", FINE, Cause.NO_SCORE),
        (JobKind.RUN, "loss: nan", FINE, Cause.NOT_FINITE),
        (JobKind.RUN, "progress: 0.5 loss: nan", FINE, Cause.NOT_FINITE),
        (JobKind.RUN, "progress: 0.5 loss: 5\n" * 5, FINE, Cause.PRUNED),
        (JobKind.RUN, "loss: 1 ms\nok: yes", FINE, Cause.OTHER_UNIT),
        (JobKind.RUN, "loss: 1\nok: no", FINE, Cause.REQUIRE),
        (JobKind.RUN, "loss: 1", FINE, Cause.REQUIRE),
        (JobKind.HOLDOUT, "loss: 1\nok: no", FINE, Cause.REQUIRE),
        (JobKind.HOLDOUT, "loss: 1", FINE, None),
        (JobKind.CHECK, "", FINE, None),
        (JobKind.SCREEN, "ok: no", FINE, None),
    ],
)
def test_the_cause_of_each_end(tmp_path, kind, text, outcome, cause):
    job = Job(kind, "commit", tmp_path / "log", units={"loss": ""}, may_rewrite=["own.txt"])
    result = asyncio.run(Lab(TASK).execute(job, Device(Replay(text, outcome)), LostRunPruner(FALLING)))
    assert result.cause is cause
    assert cause is None or stored_cause(result.message) is cause


def test_a_score_file_without_the_score(tmp_path):
    lab = Lab(TASK.model_copy(update={"score_file": "my score.json"}))
    device = Device(Replay('{"los": 1}', FINE, stream="file"))
    result = asyncio.run(lab.execute(Job(JobKind.RUN, "commit", tmp_path / "log"), device, LostRunPruner(FALLING)))
    assert "does not hold" in result.message
    assert result.cause is stored_cause(result.message) is Cause.NO_SCORE


@pytest.mark.parametrize(
    ("before", "telling", "after"),
    [
        ("  1) adds", "      AssertionError [ERR_ASSERTION]: 1 == 2", "      +2\n      at Context.it (test.js:3:1)"),
        ("--- FAIL: TestAdd (0.00s)", "    add_test.go:9: got 1, want 2", "FAIL\nFAIL\texample/add\t0.01s"),
        ("", "panic: runtime error: index out of range [3]", "main.main()\n\t/a/main.go:5 +0x1d\nexit status 2"),
        ("", "thread 'main' (7) panicked at src/main.rs:2:5:", "no input\nnote: run with `RUST_BACKTRACE=1`"),
        ("", "no input", "    at main (bench.js:1:1)"),
        ("    except ValueError:\n    error = 1", "No space left on device", ""),
    ],
)
def test_a_failure_is_told_by_the_line_that_says_why(before, telling, after):
    fault = of_the_command(Outcome(Exit(1), []), None, "\n".join([before, telling, after]).strip("\n"))
    assert fault == (Cause.EXIT_STATUS, f"{telling.strip()} (exit status 1)")
