"""What runs on each node of a cluster: a repository of its own, fed with git objects, and a local executor on it."""

import asyncio
import platform
import shutil
import threading
import uuid
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from autoresearch.history.values import Task
from autoresearch.lab.devices import visible_gpus
from autoresearch.lab.executor import LocalExecutor, Outcome
from autoresearch.lab.job import Job
from autoresearch.lab.setup import run_setup
from autoresearch.process.places import cache_folder
from autoresearch.record.replica import replicate
from autoresearch.record.scratch import Scratch
from autoresearch.scores.output import Source

BATCH_SECONDS = 0.2
MOST_WAITING = 20  # blocks of lines

# Lines of output, and at last the outcome with the artifacts.
Message = list[tuple[str, Source]] | tuple[Outcome, dict[str, bytes]]


class Node:
    """The Ray actor that does a node's work."""

    async def prepare(
        self, name: str, prefix: str, task: Task, tree: str, pack: bytes, needs: dict[str, Path]
    ) -> tuple[str, list[tuple[dict[str, str], str]], list[str]]:
        """Returns the host's name, its GPUs, and what the user should be told of them."""
        self._workspace = workspace = replicate(cache_folder() / "nodes" / name, prefix, tree, pack, needs)
        setup_line = await run_setup(workspace, task)
        self._executor = LocalExecutor(workspace, task, Scratch(workspace, task, tree, spares=1), setup_line)
        await self._executor.__aenter__()
        gpus = visible_gpus()
        return platform.node(), gpus, await self._executor.try_the_cards([env for env, _ in gpus])

    async def execute(self, job: Job, pack: bytes) -> AsyncIterator[Message]:
        self._workspace.git("unpack-objects", "-q", stdin=pack)
        lines: list[tuple[str, Source]] = []
        folder = self._workspace.state / uuid.uuid4().hex

        has_ended = threading.Event()

        def listen(text: str, source: Source) -> None:
            lines.append((text, source))
            while len(lines) > MOST_WAITING and not has_ended.wait(
                BATCH_SECONDS
            ):  # a flood has to wait for the network
                pass

        work = asyncio.ensure_future(self._executor.execute(replace(job, artifacts=job.artifacts and folder), listen))
        try:
            while not work.done() or lines:
                await asyncio.wait([work], timeout=BATCH_SECONDS)
                if batch := [lines.pop(0) for _ in range(len(lines))]:
                    yield batch
            files = [path for path in folder.rglob("*") if path.is_file()]
            yield work.result(), {str(path.relative_to(folder)): path.read_bytes() for path in files}
        finally:
            has_ended.set()
            work.cancel()
            shutil.rmtree(folder, ignore_errors=True)

    async def close(self) -> None:
        await self._executor.__aexit__()
        for folder in (self._workspace.scratch, self._workspace.top):
            shutil.rmtree(folder, ignore_errors=True)
