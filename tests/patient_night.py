"""A night in which each run lasts until the build beside it has ended, however busy the machine is."""

import contextlib
import re
import time

import psutil

WAIT = """\
while "AUTORESEARCH_HANDOVER" in os.environ and not os.path.exists(f"{os.environ['GATES']}/{TURN}"):
    time.sleep(0.1)
"""


def wait_for_the_builds_to_exit(runner):
    builds = []
    for process in psutil.Process(runner.pid).children():
        with contextlib.suppress(psutil.Error):
            builds += [process] * " ".join(process.cmdline()).endswith("prepare.py build")
    psutil.wait_procs(builds, timeout=600)
    time.sleep(1)  # for the runner to read its end


def run_patiently(space, *plan):
    """train.py needs a budget in tokens. Returns what the runner has printed."""
    gates = space.base / "gates"
    gates.mkdir()
    (gates / str(len(plan))).touch()
    space.env["GATES"] = str(gates)
    space.edit("train.py", "from prepare import connect\n", "import os, time\nfrom prepare import connect\nTURN = 0\n")
    space.edit("train.py", "task.submit(", f"exec({WAIT!r}); task.submit(")
    space.configure(rigor="fast", overlap=True, strategy=None)
    space.commit()
    steps = [f"put('TURN', turn, 'train.py'); {step}" for step in plan]
    runner = space.start("run", *space.agent(*steps), "--max-experiments", len(plan))
    deadline = time.monotonic() + 2400
    while runner.poll() is None:
        assert time.monotonic() < deadline, space.runner_output
        for log in space.root.glob(".autoresearch/sessions/*/logs/turn-*-on-0-build.log"):
            gate = gates / str(int(log.name.split("-")[1]) - 1)
            if not gate.exists() and re.search("are compiled|stopped early|nothing is compiled", log.read_text()):
                wait_for_the_builds_to_exit(runner)
                gate.touch()
        time.sleep(0.5)
    assert runner.returncode == 0, space.runner_output
    return " ".join(space.runner_output.split())
