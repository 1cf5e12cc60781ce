"""Runs on the nodes of a Ray cluster. They need no shared file system: code goes out, and output comes back."""

import asyncio
import importlib.util
import itertools
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from autoresearch.errors import SetupError
from autoresearch.history.values import Task
from autoresearch.history.wording import count, one_line
from autoresearch.lab.devices import Device, LostError
from autoresearch.lab.executor import Outcome
from autoresearch.lab.job import Job
from autoresearch.lab.machine import task_variables
from autoresearch.lab.node import Node
from autoresearch.process.places import CACHE_VARIABLE
from autoresearch.process.threads import aside
from autoresearch.record import replica
from autoresearch.record.git import Git
from autoresearch.record.workspace import Workspace
from autoresearch.scores.output import OutputListener


def check_ray() -> None:
    if not importlib.util.find_spec("ray"):
        raise SetupError("`ray` needs the extra of that name. In autoresearch's own folder: pip install '.[ray]'")


@dataclass(frozen=True)
class RayExecutor:
    """Runs commands on one node."""

    actor: Any
    git: Git
    base: str  # the tree that the node has

    async def execute(self, job: Job, on_output: OutputListener) -> Outcome:
        import ray

        tree = await aside(self.git, "rev-parse", f"{job.commit}^{{tree}}")
        pack = await aside(replica.pack, self.git, tree, self.base)
        stream = self.actor.execute.remote(replace(job, commit=tree), pack)
        try:
            while isinstance(message := await (await anext(stream)), list):
                for text, source in message:
                    on_output(text, source)
        except ray.exceptions.RayError as error:
            raise LostError(one_line(str(getattr(error, "cause", None) or error))) from error
        finally:
            with suppress(ray.exceptions.RayError):
                ray.cancel(stream)
        outcome: Outcome = message[0]
        if job.artifacts:
            _save(message[1], job.artifacts.resolve())
        return outcome


def _save(files: dict[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        path = (folder / name).resolve()
        if path.is_relative_to(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


@asynccontextmanager
async def cluster_devices(
    address: str, workers: int | None, workspace: Workspace, task: Task, commit: str, tell: Callable[[str], None]
) -> AsyncIterator[list[Device]]:
    """One for each GPU, or for each node where there are none. `workers` takes that many, evenly from the nodes."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, it then stays on loopback
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SetupError(f"Ray at {address} cannot be reached: {one_line(str(error), 600)}") from error
    try:
        nodes = [node for node in ray.nodes() if node["Alive"]]
        with_gpus = [node for node in nodes if node["Resources"].get("GPU")]
        nodes = with_gpus or [node for node in nodes if node["Resources"].get("CPU")]
        tree = workspace.git("rev-parse", f"{commit}^{{tree}}")
        pack = ray.put(replica.pack(workspace.git, tree))
        groups = await asyncio.gather(*(_join(node, workspace, task, tree, pack, tell) for node in nodes[:workers]))
        devices = [device for turn in itertools.zip_longest(*groups) for device in turn if device]
        if not devices:
            raise SetupError("No node of the cluster could be set up.")
        if workers and not devices[0].env:  # without GPUs, a node takes as many runs as it is given
            devices = [replace(device) for device in itertools.islice(itertools.cycle(devices), workers)]
        tell(f"Ray: {count(len(devices[:workers]), 'worker')} on {count(sum(map(bool, groups)), 'node')}.")
        yield devices[:workers]
        actors = {device.executor.actor for device in devices if isinstance(device.executor, RayExecutor)}
        await asyncio.gather(*(actor.close.remote() for actor in actors), return_exceptions=True)
    finally:
        ray.shutdown()


async def _join(
    node: Any, workspace: Workspace, task: Task, tree: str, pack: Any, tell: Callable[[str], None]
) -> list[Device]:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    variables = {name: value for name, value in task_variables().items() if name != CACHE_VARIABLE}
    variables |= {name: os.environ[name] for name, value in task.env.items() if value is None and name in os.environ}
    actor: Any = (
        ray.remote(Node)
        .options(
            num_cpus=0,
            num_gpus=node["Resources"].get("GPU", 0),
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            runtime_env={"env_vars": variables},
        )
        .remote()
    )
    name = node["NodeID"][:8]
    needs = replica.untracked_needs(workspace, task)
    try:
        host, gpus, notes = await actor.prepare.remote(
            f"{workspace.identity}-{name}", str(workspace.prefix), task, tree, pack, needs
        )
    except ray.exceptions.RayError as error:
        tell(f"Node {node['NodeManagerAddress']} is left out: {getattr(error, 'cause', None) or error}")
        return []
    for note in notes:
        tell(f"Node {host}: {note}")
    executor = RayExecutor(actor, workspace.git, tree)
    return [Device(executor, f"{host}-{name} {model}".strip(), env) for env, model in gpus or [({}, "")]]
