"""Run jobs and turns outside any session, in copies that are made and confined as they are in a night."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace

from autoresearch.agents.agent import Agent
from autoresearch.history.events import Began
from autoresearch.history.fold import History
from autoresearch.history.values import Run, Task
from autoresearch.lab.devices import Device
from autoresearch.lab.environment import as_patterns, locate
from autoresearch.lab.executor import LocalExecutor
from autoresearch.lab.job import Job, JobKind, Result
from autoresearch.lab.lab import Lab
from autoresearch.record.git import Entry
from autoresearch.record.observer import Listening, Observer
from autoresearch.record.scratch import Scratch
from autoresearch.record.workspace import Workspace
from autoresearch.session.turn import Prompt, TurnRequest, TurnResult, take_turn
from autoresearch.text import decode


@dataclass(frozen=True)
class StandaloneJobs:
    """Runs the jobs and turns of one task on one git tree, on this machine."""

    workspace: Workspace
    task: Task
    tree: str
    observer: Observer = field(default_factory=Listening)
    first: Run | None = None  # if set, the output of later runs is read in the same way as this run's
    shared: LocalExecutor | None = None  # if set, all jobs use this executor, and so share their builds

    async def attempt(self, kind: JobKind = JobKind.RUN, seed: int = 1, timeout: float | None = None) -> Result:
        log = self.workspace.state / "evaluator.log"
        job = Job(kind, self.tree, log, seed, self.task.timeout or timeout)
        if self.first and kind is JobKind.RUN:
            job = job.read_like(self.first, self.task)
        elif self.first:
            job = replace(job, units={self.task.metric: self.first.unit})
        return await self.execute(job)

    async def execute(self, job: Job) -> Result:
        async with nullcontext(self.shared) if self.shared else self.executor() as executor:
            return await Lab(self.task, self.observer.doing).execute(job, Device(executor))

    @asynccontextmanager
    async def executor(self) -> AsyncIterator[LocalExecutor]:
        """Open an executor, through which several jobs can share their builds."""
        async with (
            Scratch(self.workspace, self.task, self.tree) as scratch,
            LocalExecutor(self.workspace, self.task, scratch) as executor,
        ):
            yield executor

    async def turn(self, agent: Agent, request: TurnRequest) -> TurnResult:
        history = History(Began(tag="bench", task=self.task, commit=self.tree))
        async with Scratch(self.workspace, self.task, self.tree) as scratch:
            return await take_turn(agent, request, history, scratch, self.workspace.state / "agent.log")


async def edit_alone(
    workspace: Workspace, task: Task, agent: Agent, name: str, text: str, prompt: str
) -> tuple[TurnResult, str]:
    """Give the agent one turn in a copy that holds only this file. Return the result and the file's new text."""
    blob = workspace.git.store(text.encode())
    tree = workspace.git.tree_with(workspace.git.empty_tree, [Entry(str(workspace.prefix / name), "100644", blob)])
    hidden = as_patterns(locate(task.hidden, workspace.root))  # a relative one might match this file
    jobs = StandaloneJobs(workspace, task.model_copy(update={"edit": [name], "hidden": hidden}), tree)
    result = await jobs.turn(agent, TurnRequest(1, tree, lambda folder, files: Prompt(prompt, [name])))
    return result, text_in(workspace, result.tree, name) or ""


def text_in(workspace: Workspace, tree: str, name: str) -> str | None:
    """Return the text of a file in a git tree, or None if the tree has no regular file of that name."""
    for entry in workspace.git.entries(tree, workspace.pathspec([name])):
        if entry.is_file:
            return decode(workspace.git.read(entry))
    return None
