"""Runs and turns outside any session, copied and confined as the night's will be."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from autoresearch.agents.agent import Agent, Reply
from autoresearch.history.events import Began
from autoresearch.history.fold import History
from autoresearch.history.values import Task
from autoresearch.lab.executor import Job, LocalExecutor
from autoresearch.lab.faults import explain
from autoresearch.lab.output import Output, Source
from autoresearch.process.log import Log
from autoresearch.record.git import Entry
from autoresearch.record.scratch import Copy, Scratch
from autoresearch.record.workspace import Workspace
from autoresearch.session.turn import take_turn
from autoresearch.text import decode


@dataclass(frozen=True)
class Attempt:
    output: Output
    seconds: float
    crash: str | None
    tail: str

    @property
    def fault(self) -> str | None:
        """Why the night would not count it."""
        no_score = None if self.output.metric in self.output.numbers else self.output.why_no_score()
        return self.crash or no_score or self.output.unmet_requirement()

    @property
    def score(self) -> float:
        return self.output.numbers[self.output.metric]


@dataclass(frozen=True)
class Bench:
    workspace: Workspace
    task: Task
    tree: str
    doing: Callable[[str], None]

    async def attempt(self, key: str = "run", seed: int = 1, timeout: float | None = None) -> Attempt:
        """Run the command that program.md has under this key."""
        job = Job(getattr(self.task, key), self.tree, seed, self.task.timeout or timeout, on_device=key != "check")
        return await self.execute(job, "evaluator.log")

    async def execute(self, job: Job, log_name: str) -> Attempt:
        task = self.task
        output, began = Output(task.metric, task.require if job.command == task.run else {}), time.monotonic()

        def listen(line: str, source: Source) -> None:
            log.add(line)
            if output.read(line, source):
                self.doing(line)

        with Log(self.workspace.state / log_name) as log:
            async with self._scratch() as scratch:
                outcome = await LocalExecutor(self.workspace, task, scratch).execute(job, listen)
        crash = None if outcome.ok else explain(outcome, job.timeout, log.tail())
        return Attempt(output, time.monotonic() - began, crash, log.tail())

    @asynccontextmanager
    async def copy(self) -> AsyncIterator[Copy]:
        async with self._scratch() as scratch, scratch.copy(self.tree) as copy:
            yield copy

    async def turn(self, agent: Agent, copy: Copy, prompt: str, files: Sequence[str], number: int = 1) -> Reply:
        def read(commit: str, name: str) -> bytes:
            return (copy.root / name).read_bytes()

        history = History(Began(tag="bench", task=self.task, commit=""))
        details = {"turn": number, "prompt": prompt, "files": list(files), "read": read}
        with Log(self.workspace.state / "agent.log") as log:
            return await take_turn(agent, self.workspace, history, copy, [], log=log, **details)

    @asynccontextmanager
    async def _scratch(self) -> AsyncIterator[Scratch]:
        scratch = Scratch(self.workspace, self.task, self.tree)
        try:
            yield scratch
        finally:
            await scratch.close()


async def edit_alone(
    workspace: Workspace, task: Task, agent: Agent, name: str, text: str, prompt: str
) -> tuple[Reply, str]:
    """One turn in a copy that holds only this file. Returns its text afterwards too."""
    blob = workspace.git("hash-object", "-w", "--stdin", stdin=text.encode())
    tree = workspace.git.tree_with("--empty", [Entry(str(workspace.prefix / name), "100644", blob)])
    bench = Bench(workspace, task.model_copy(update={"edit": [name]}), tree, lambda line: None)
    async with bench.copy() as copy:
        reply, path = await bench.turn(agent, copy, prompt, [name]), copy.root / name
        return reply, decode(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""
