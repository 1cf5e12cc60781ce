"""How the runner scales. The runs sleep, and the agent is a shell command that sets a constant.

scale    8 workers against one, for the same time, through the real CLI
thousand 1,000 workers on the real runner, with an executor that only waits. It prints where the runner's time goes
"""

import argparse
import asyncio
import cProfile
import os
import pstats
import re
import sys
import time
from contextlib import suppress
from typing import Any
from unittest.mock import patch

from kit import Space, throwaway, toy_space

from autoresearch.agents.agent import Reply, TurnInput
from autoresearch.agents.command import CommandAgent
from autoresearch.cli.view import PlainView
from autoresearch.commands.run import run_session
from autoresearch.commands.signals import drive
from autoresearch.lab.executor import LocalExecutor, Outcome, OutputListener
from autoresearch.lab.job import Job
from autoresearch.process.child import Exit
from autoresearch.record.workspace import Workspace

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


def thousand() -> None:
    started: set[str] = set()

    async def until_all_have_started(workspace: Workspace) -> None:
        session = asyncio.create_task(run_session(workspace, flags, None, False, PlainView()))
        while len(started - {baseline}) < 1000 and not session.done():
            await asyncio.sleep(0.1)
        session.cancel()
        with suppress(asyncio.CancelledError):
            await session

    async def execute(_: Any, job: Job, on_line: OutputListener) -> Outcome:
        started.add(job.commit)
        await asyncio.sleep(1 if job.commit == baseline else 3600)
        on_line("loss: 1", "stdout")
        return Outcome(Exit(0), [])

    async def take_turn(_: Any, turn_input: TurnInput) -> Reply:
        (turn_input.folder / "params.sh").write_text(f"A={turn_input.turn}\n")
        return Reply("an idea")

    with throwaway() as space:
        sleeping(space, 0)
        flags = {"agent_command": "simulated", "workers": "1000", "max_experiments": "1000"}
        baseline = space.git("rev-parse", "HEAD")
        with (
            patch.dict(os.environ, space.env, clear=True),
            patch.object(LocalExecutor, "execute", execute),
            patch.object(CommandAgent, "take_turn", take_turn),
            patch.object(PlainView, "show"),
            (profile := cProfile.Profile()),
        ):
            workspace = Workspace(space.root)
            with workspace.lock():
                drive(until_all_have_started(workspace))
            history = workspace.session()
    print(f"In {history.elapsed:.0f} s, under the profiler: {len(history.turns)} turns began,", end=" ")
    print(f"{len(history.experiments) - 1} experiments were opened and their runs started")
    print("The event loop's time, by function:")
    functions = pstats.Stats(profile).get_stats_profile().func_profiles
    own = {name: f for name, f in functions.items() if re.search("autoresearch/(?!commands/signals)", f.file_name)}
    for name in sorted(own, key=lambda name: -own[name].cumtime)[:14]:
        file = own[name].file_name.rpartition("autoresearch/")[2]
        print(f"  {own[name].cumtime / history.elapsed:4.0%}  {file}: {name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["scale", "thousand"])
    {"scale": scale, "thousand": thousand}[parser.parse_args().part]()
