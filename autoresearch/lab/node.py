"""The Ray actor on each node of a cluster. It receives git objects into its own repository, and runs jobs on them."""

import asyncio
import platform
import shutil
import threading
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

from autoresearch.history.values import Task
from autoresearch.lab.devices import visible_gpus
from autoresearch.lab.executor import LocalExecutor, Outcome
from autoresearch.lab.job import Job
from autoresearch.lab.setup import run_setup
from autoresearch.process.places import cache_folder
from autoresearch.record.observer import Listening
from autoresearch.record.replica import replicate
from autoresearch.record.scratch import Scratch
from autoresearch.scores.output import Source

BATCH_SECONDS = 0.2
MOST_WAITING = 20  # blocks of lines

# Lines of output, and at last the outcome with the artifacts.
Message = list[tuple[str, Source]] | tuple[Outcome, dict[str, bytes]]


@dataclass(frozen=True)
class Prepared:
    """What a node reports about itself once it is set up."""

    host: str
    gpus: list[tuple[dict[str, str], str]]  # the variables and the model of each
    setup_line: str
    notes: list[str]  # for the user


@dataclass(frozen=True)
class Running:
    """A job on this node."""

    work: asyncio.Task[Outcome]
    is_unwanted: threading.Event

    async def end(self) -> None:
        """Cancel the job, and return once its processes are gone."""
        if not self.is_unwanted.is_set():  # a second cancellation would cut its tidying short
            self.is_unwanted.set()
            self.work.cancel()
        await asyncio.wait([self.work])


class Node:
    """The Ray actor that does a node's work."""

    def __init__(self) -> None:
        self._running: dict[str, Running] = {}

    async def has_started(self) -> None:
        """Do nothing. Ray answers this call only once it has found room for the actor."""

    async def prepare(
        self, name: str, prefix: str, task: Task, tree: str, pack: bytes, needs: dict[str, Path]
    ) -> Prepared:
        observer = Listening()
        self._workspace = workspace = replicate(cache_folder() / "nodes" / name, prefix, tree, pack, needs)
        setup_line = await run_setup(workspace, task, observer)
        self._executor = LocalExecutor(workspace, task, Scratch(workspace, task, tree, spares=1), setup_line)
        await self._executor.__aenter__()
        gpus = visible_gpus()
        notes = observer.notes + await self._executor.try_the_cards([env for env, _ in gpus])
        return Prepared(platform.node(), gpus, setup_line, notes)

    async def execute(self, name: str, job: Job, pack: bytes) -> AsyncIterator[Message]:
        self._workspace.git("unpack-objects", "-q", stdin=pack)
        lines: list[tuple[str, Source]] = []
        folder = self._workspace.state / name
        is_unwanted = threading.Event()

        def listen(text: str, source: Source) -> None:
            lines.append((text, source))
            while len(lines) > MOST_WAITING and not is_unwanted.is_set():  # a flood has to wait for the network
                is_unwanted.wait(BATCH_SECONDS)

        work = asyncio.create_task(self._executor.execute(replace(job, artifacts=job.artifacts and folder), listen))
        self._running[name] = Running(work, is_unwanted)
        try:
            while not work.done() or lines:
                await asyncio.wait([work], timeout=BATCH_SECONDS)
                if batch := [lines.pop(0) for _ in range(len(lines))]:
                    yield batch
            files = [path for path in folder.rglob("*") if path.is_file()]
            yield work.result(), {str(path.relative_to(folder)): path.read_bytes() for path in files}
        finally:
            await self.end(name)
            shutil.rmtree(folder, ignore_errors=True)

    async def end(self, name: str) -> None:
        if running := self._running.get(name):
            await running.end()
            self._running.pop(name, None)

    async def close(self) -> None:
        await self._executor.__aexit__()
        for folder in (self._workspace.scratch, self._workspace.top):
            shutil.rmtree(folder, ignore_errors=True)
