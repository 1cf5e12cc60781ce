"""Runs that misbehave, and the bounds on what a session leaves. test_loop.py has plainer crashes and the timeout."""

import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from forks import start
from spaces import PARAMS

from autoresearch.process.log import HEAD_CHARACTERS, TAIL_LINE_CHARACTERS, TAIL_LINES


def running(code, value=4):
    """A step of the plan: the run does this before it is scored."""
    return f"open('params.py', 'w').write({PARAMS + code!r}); put('A', {value!r})"


def test_no_score_but_a_finite_one_from_a_clean_exit_counts(toy):
    plan = [running("", f"float('{value}')") for value in ("inf", "-inf", "nan")]
    start(toy, *plan, running("import atexit, os; atexit.register(os._exit, 1)")).finish()
    assert toy.column("status") == ["keep", *["crash"] * 4]
    assert toy.reasons()[1:] == [
        *(f"loss is {value}, not a finite number" for value in ("inf", "-inf", "nan")),
        "loss: 9.0 (exit status 1)",
    ]
    assert toy.read("params.py").startswith("A = 5.0")


def test_a_daemon_that_keeps_the_pipe_and_ignores_sigterm_is_ended_and_the_score_counts(toy):
    daemon = "import os, signal, time\nsignal.signal(15, signal.SIG_IGN)\n"
    daemon += "if os.environ['AUTORESEARCH_SEED'] == '1' and not os.fork():\n"
    daemon += "    os.setsid(); os.fork() and os._exit(0); time.sleep(999)"
    start(toy, running(daemon, 6)).finish()
    assert toy.column("score") == ["10.000000", "11.000000"]
    assert not toy.workers()


def test_floods_and_broken_bytes_leave_the_score_and_a_bounded_log(toy):
    plan = [
        running("print('x' * 9_000_000)", 6),
        running("for n in range(30_000): print('step', n, 'y' * 200)", 7),
        running("import os; os.write(1, bytes(range(256)) * 50 + b'\\xe2\\x82\\n')", 8),
        running("import os; os.write(2, b'Error: \\xff\\x00\\x1b[2J\\tbad\\n'); os._exit(1)"),
    ]
    text = start(toy, *plan).finish()
    assert toy.column("score")[1:] == ["11.000000", "12.000000", "13.000000", "0.000000"]
    assert toy.reasons()[4] == "Error: \ufffd bad (exit status 1)"
    assert "\x1b" not in text
    logs = [(toy.session_folder() / "logs" / f"000{number}-seed-1.log").read_text("utf-8") for number in (1, 2, 3)]
    assert [log.splitlines()[-1] for log in logs] == ["loss: 11.0", "loss: 12.0", "loss: 13.0"]
    assert max(map(len, logs)) < HEAD_CHARACTERS + (TAIL_LINES + 2) * TAIL_LINE_CHARACTERS
    assert (toy.session_folder() / "journal.jsonl").stat().st_size < 50_000


def on_a_machine_with_150_mb_to_spare():
    """It holds nothing but the runner's children."""
    runner = psutil.Process()

    def virtual_memory():
        used = 0
        for child in runner.children(recursive=True):
            with suppress(psutil.Error):
                used += child.memory_info().rss
        return SimpleNamespace(total=150 * 2**20, available=150 * 2**20 - used)

    psutil.virtual_memory = virtual_memory
    psutil.pids = lambda: [child.pid for child in runner.children(recursive=True)]


def test_a_run_that_eats_all_memory_is_ended_and_the_session_goes_on(toy):
    glutton = running("import time; heap = b'x' * 200 * 2**20; time.sleep(999)")
    start(toy, glutton, running("", 3), prepare=on_a_machine_with_150_mb_to_spare).finish()
    assert toy.column("status") == ["keep", "crash", "keep"]
    assert toy.reasons()[1] == "it was ended, because the machine ran out of memory"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_the_kernel_would_end_a_run_before_the_runner(toy):
    toy.configure(timeout=60)
    start(
        toy, running("import time\nwhile int(open('/proc/self/oom_score_adj').read()) < 1000: time.sleep(0.02)", 6)
    ).finish()
    assert toy.column("status") == ["keep", "discard"]


def test_scratch_copies_do_not_pile_up(toy):
    litter = "import os; os.makedirs('a/b'); open('a/b/c', 'w'); os.chmod('a/b', 0); os.chmod('a', 0o500)\n"
    litter += "print('copies:', len(os.listdir('../..')))"
    toy.configure(confine=False)
    toy.write("score.py", litter + "\n" + toy.read("score.py"))
    start(toy, "put('A', 5 + turn)", experiments=5).finish()
    copies = [event["run"]["metrics"]["copies"] for event in toy.events("run_ended")]
    assert len(copies) == 6
    assert max(copies) <= 4  # its own, and those that are being deleted; eleven are made
    assert not list(toy.base.glob("cache/scratch/*"))


def test_a_score_and_feedback_in_the_middle_of_a_flood_are_read(toy):
    flood = "'step: 1\\n' * 200_000"
    start(toy, running(f"print({flood} + 'feedback: half way\\nloss: 11\\n' + {flood}); raise SystemExit")).finish()
    run = toy.events("run_ended")[-1]["run"]
    assert (run["score"], run["feedback"]) == (11, ["half way"])
