"""How the runner scales. The runs sleep, and the agent is a shell command that sets a constant.

scale    8 workers against one, for the same time, through the real CLI
loop     many workers on the real runner, with an executor that only waits. It prints how long the event loop stalls
"""

import argparse
import asyncio
import os
import random
import sys
import time
from typing import Any
from unittest.mock import patch

from kit import Space, throwaway, toy_space

from autoresearch.agents.agent import Reply, TurnInput
from autoresearch.agents.backends.command import CommandAgent
from autoresearch.cli.view import PlainView
from autoresearch.commands.run import run_session
from autoresearch.commands.signals import drive
from autoresearch.lab.executor import LocalExecutor, Outcome
from autoresearch.lab.job import Job
from autoresearch.process.child import Exit
from autoresearch.record.workspace import Workspace
from autoresearch.scores.output import OutputListener

TICK_SECONDS = 0.005
# One idea in ten is a gain.
AGENT = 'n=$AUTORESEARCH_TURN; [ $((n % 10)) = 0 ] && echo "A=-$n" > params.sh || echo "A=$n" > params.sh'


def sleeping(space: Space, seconds: float) -> None:
    toy_space(space)
    space.write("params.sh", "A=0\n")
    space.configure(edit=["params.sh"], run=f". ./params.sh; sleep {seconds}; echo loss: $((A + 100000))", overlap=True)
    space.commit()


def finished(workers: int, run: float, window: float) -> int:
    """Verdicts within the window, which opens when the baseline has its own."""
    with throwaway() as space:
        sleeping(space, run)
        runner = space.start("run", "--agent-command", AGENT, "--workers", workers)
        time.sleep(window + run + 8)
        runner.terminate()
        runner.wait()
        baseline, *verdicts = [event["elapsed"] for event in space.events("judged")]
    return sum(at <= baseline + window for at in verdicts)


def scale() -> None:
    one, eight = (finished(workers, run=5, window=103) for workers in (1, 8))
    print(f"In 103 s of 5 s runs, one worker finished {one} experiments and eight {eight}: {eight / one:.1f} times")
    sys.exit(eight < 7 * one)


def loop(workers: int) -> None:
    stalls: list[float] = []

    async def watched(workspace: Workspace) -> None:
        session = asyncio.create_task(run_session(workspace, flags, None, False, PlainView()))
        while not session.done():
            began = time.monotonic()
            await asyncio.sleep(TICK_SECONDS)
            if len(started) > 1:  # the start checks the machine, and nothing waits for the loop until then
                stalls.append(time.monotonic() - began - TICK_SECONDS)
        await session

    async def execute(_: Any, job: Job, on_output: OutputListener) -> Outcome:
        started.add(job.commit)
        await asyncio.sleep(1 if len(started) == 1 else chance.uniform(4, 6))
        on_output(f"loss: {100 + chance.gauss(0, 1)}", "stdout")
        return Outcome(Exit(0), [])

    async def take_turn(_: Any, turn_input: TurnInput) -> Reply:
        (turn_input.folder / "params.sh").write_text(f"A={turn_input.turn}\n")
        return Reply("an idea")

    started: set[str] = set()
    chance = random.Random(0)
    with throwaway() as space:
        sleeping(space, 0)
        flags = {"agent_command": "simulated", "workers": str(workers), "max_experiments": str(4 * workers)}
        with (
            patch.dict(os.environ, space.env, clear=True),
            patch.object(LocalExecutor, "execute", execute),
            patch.object(CommandAgent, "take_turn", take_turn),
            patch.object(PlainView, "show"),
        ):
            workspace = Workspace(space.root)
            with workspace.lock():
                drive(watched(workspace))
            history = workspace.session()
    print(f"{workers} workers made {len(history.experiments) - 1} experiments in {history.elapsed:.0f} s.")
    print("The event loop's longest stalls:", *(f"{1000 * stall:.0f} ms" for stall in sorted(stalls)[-5:]))
    sys.exit(max(stalls) >= 0.1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["scale", "loop"])
    parser.add_argument("--workers", type=int, default=64, help="for `loop`")
    options = parser.parse_args()
    if options.part == "scale":
        scale()
    loop(options.workers)
