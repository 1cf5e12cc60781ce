"""Run jobs on the nodes of a Ray cluster. Code is sent out and output comes back, so no file system is shared."""

import asyncio
import importlib.util
import itertools
import logging
import os
import uuid
from collections.abc import AsyncIterator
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
from autoresearch.lab.node import Node, Prepared
from autoresearch.process.places import CACHE_VARIABLE
from autoresearch.process.threads import in_thread
from autoresearch.record import replica
from autoresearch.record.git import Git
from autoresearch.record.observer import Observer
from autoresearch.record.workspace import Workspace
from autoresearch.scores.output import OutputListener

START_SECONDS = 60  # for a node's actor, which Ray would keep waiting for ever; `setup` is not counted
ENDING_SECONDS = 20  # for a cancelled run, whose node may be cut off
NO_ROOM = (
    f"Ray started no worker there in {START_SECONDS} seconds. The runner needs all of a node's GPUs, "
    "and `ray status` shows whether another job holds one."
)
ON_A_NODE = (
    "The runner has to be on a node of the cluster. Run it on the head with `--ray auto`, or first join this "
    "machine with `ray start --address=HOST:PORT --num-cpus=0 --num-gpus=0`."
)


def check_ray(address: str) -> None:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS", address)  # as Ray reads it
    if "://" in address:
        raise SetupError(f"{address} is an address for Ray Client, which cannot stream a run's output. {ON_A_NODE}")
    if not importlib.util.find_spec("ray"):
        raise SetupError("`ray` needs the extra of that name. In autoresearch's own folder: pip install '.[ray]'")


@dataclass(frozen=True)
class RayExecutor:
    """An executor that runs commands on one node."""

    actor: Any
    git: Git
    base: str  # the tree that the node has

    async def execute(self, job: Job, on_output: OutputListener) -> Outcome:
        import ray

        tree = await in_thread(self.git, "rev-parse", f"{job.commit}^{{tree}}")
        pack = await in_thread(replica.pack, self.git, tree, self.base)
        name = uuid.uuid4().hex
        stream = self.actor.execute.remote(name, replace(job, commit=tree), pack)
        try:
            while isinstance(message := await (await anext(stream)), list):
                for text, source in message:
                    on_output(text, source)
        except ray.exceptions.RayError as error:
            with suppress(ray.exceptions.RayError):
                ray.cancel(stream)
            raise LostError(one_line(_cause_of(error))) from error
        except BaseException:
            with suppress(ray.exceptions.RayError, TimeoutError):
                ray.cancel(stream)
                # Ray does not wait for what it cancels, and the next run must find the card's memory free.
                await asyncio.wait_for(self.actor.end.remote(name), ENDING_SECONDS)
            raise
        outcome: Outcome = message[0]
        if job.artifacts:
            _save(message[1], job.artifacts.resolve())
        return outcome


def _cause_of(error: Exception) -> str:
    """Return the reason for a Ray error, without the lines of identifiers that begin a lost actor's message."""
    import ray

    text = str(getattr(error, "cause", None) or error)
    if isinstance(error, ray.exceptions.RayActorError):
        reason = " ".join(line for line in text.splitlines()[1:] if not line.startswith("\t"))
        return f"Ray has lost its worker there. {reason or text}"
    return text


def _save(files: dict[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        path = (folder / name).resolve()
        if path.is_relative_to(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


@dataclass(frozen=True)
class JoinedNode:
    """A node that is set up."""

    name: str
    executor: RayExecutor
    prepared: Prepared

    @property
    def devices(self) -> list[Device]:
        gpus = self.prepared.gpus or [({}, "")]
        return [Device(self.executor, f"{self.name} {model}".strip(), env) for env, model in gpus]


@dataclass(frozen=True)
class Cluster:
    """The devices of a cluster on which a session's runs are made."""

    devices: list[Device]
    setup_line: str  # the distinct fingerprint lines that `setup` printed on the nodes, joined


@asynccontextmanager
async def join_cluster(
    address: str, workers: int | None, workspace: Workspace, task: Task, commit: str, observer: Observer
) -> AsyncIterator[Cluster]:
    """Set up the nodes, and yield a cluster with one device for each GPU, or for each node if there are no GPUs.

    If `workers` is given, that many devices are taken, spread evenly over the nodes.
    """
    _connect(address)
    import ray

    try:
        nodes = [node for node in ray.nodes() if node["Alive"]]
        with_gpus = [node for node in nodes if node["Resources"].get("GPU")]
        nodes = with_gpus or [node for node in nodes if node["Resources"].get("CPU")]
        tree = workspace.git("rev-parse", f"{commit}^{{tree}}")
        pack = ray.put(replica.pack(workspace.git, tree))
        members: list[JoinedNode] = []
        wanted = workers or len(nodes)
        while nodes and (missing := wanted - len(members)):  # a spare node takes the place of one that is left out
            joining = [_join(node, workspace, task, tree, pack, observer) for node in nodes[:missing]]
            nodes = nodes[missing:]
            members += filter(None, await asyncio.gather(*joining))
        if not members:
            raise SetupError("No node of the cluster could be set up. `ray status` shows which there are.")
        turns = itertools.zip_longest(*(member.devices for member in members))
        devices = [device for turn in turns for device in turn if device]
        if workers and not devices[0].env:  # without GPUs, a node takes as many runs as it is given
            devices = [replace(device) for device in itertools.islice(itertools.cycle(devices), workers)]
        observer.note(f"Ray: {count(len(devices[:workers]), 'worker')} on {count(len(members), 'node')}.")
        setup_line = " | ".join(sorted({member.prepared.setup_line for member in members} - {""}))
        if setup_line:
            observer.note(f"Set up on the nodes: {setup_line}")
        yield Cluster(devices[:workers], setup_line)
        await asyncio.gather(*(member.executor.actor.close.remote() for member in members), return_exceptions=True)
    finally:
        ray.shutdown()


def _connect(address: str) -> None:
    check_ray(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local":
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, it then stays on loopback
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        advice = "" if address == "local" else f"\n{ON_A_NODE}"
        raise SetupError(f"Ray at {address} cannot be reached: {one_line(str(error), 600)}{advice}") from error


async def _join(
    node: Any, workspace: Workspace, task: Task, tree: str, pack: Any, observer: Observer
) -> JoinedNode | None:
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
        await asyncio.wait_for(actor.has_started.remote(), START_SECONDS)
        prepared: Prepared = await actor.prepare.remote(
            f"{workspace.identity}-{name}", str(workspace.prefix), task, tree, pack, needs
        )
    except (ray.exceptions.RayError, TimeoutError) as error:
        ray.kill(actor)  # or it would take the GPUs as soon as they are free, and never use them
        cause = _cause_of(error) if isinstance(error, ray.exceptions.RayError) else NO_ROOM
        observer.note(f"Node {node['NodeManagerAddress']} is left out: {cause}")
        return None
    for note in prepared.notes:
        observer.note(f"Node {prepared.host}: {note}")
    return JoinedNode(f"{prepared.host}-{name}", RayExecutor(actor, workspace.git, tree), prepared)
