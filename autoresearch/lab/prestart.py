"""Start the nanoGPT task's next run early, as a standby that imports torch and waits for its code and its seed.

If the next run can be guessed, the standby gets both as soon as the present run is no longer timed, and sets itself up
while that run is scored. It then waits for the device, with its clock not yet started.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from autoresearch.process import child
from autoresearch.process.child import Child
from autoresearch.process.handover import HANDOVER_VARIABLE, POLL_SECONDS, Handover
from autoresearch.process.threads import in_thread
from autoresearch.record.git import GitError
from autoresearch.record.scratch import Copy, Scratch
from autoresearch.scores.output import OutputListener, Source

LONGEST_START = 120.0
WATCH_SECONDS = 0.05

Variables = Mapping[str, str]


def handover_in(copy: Copy) -> Handover:
    return Handover(copy.temporary)


@dataclass(frozen=True)
class NextRun:
    """The code and the seed of a run, which are all that its set-up depends on."""

    code: str  # a commit or a tree
    seed: int


@dataclass(eq=False)
class Standby:
    """A run that was started early and is waiting. Its copy holds the session's first commit until it gets its code."""

    copy: Copy
    device_env: Variables
    child: Child = field(init=False)
    set_up_for: NextRun | None = None
    is_taken: bool = False  # workers without a card of their own have the same `device_env`
    _listener: OutputListener | None = None  # set once it has the device

    @property
    def is_ready(self) -> bool:
        return handover_in(self.copy).ready.exists()

    @property
    def has_failed(self) -> bool:
        """Whether its process has exited or its copy is gone. A referee that does not support standbys exits."""
        return self.child.has_exited or not self.copy.is_whole

    def hear(self, text: str, source: Source) -> None:
        if self._listener:
            self._listener(text, source)

    def give_turn(self, variables: Variables, listener: OutputListener) -> None:
        self._listener = listener
        handover = handover_in(self.copy)
        handover.send(handover.turn, variables)
        if not self.set_up_for:
            handover.send(handover.orders, variables)


class Standbys:
    """The standbys of one machine."""

    def __init__(
        self,
        scratch: Scratch,
        start: Callable[[Copy, Variables, OutputListener], Awaitable[Child]],
        check_out: Callable[[Copy, str], Awaitable[None]],
    ) -> None:
        self.guess: Callable[[], NextRun | None] | None = None  # without it, no run is set up early
        self._scratch = scratch
        self._start = start
        self._check_out = check_out
        self._waiting: list[Standby] = []
        self._has_failed = False

    async def work_beside(self, run: Copy, device_env: Variables, may_share: bool, has_ended: asyncio.Event) -> None:
        """Start standbys and set one up, while the run in the copy `run` lasts.

        They start one at a time, so that one spare core is enough.
        """
        guess = self.guess if may_share else None
        while not has_ended.is_set() and not self._has_failed:
            unused = self._unused(device_env)
            is_short = len(unused) < (2 if guess else 1)  # the second is for when the guess turns out wrong
            if guess and handover_in(run).scoring.exists():
                if unused and unused[0].is_ready and (next_run := guess()):
                    await self._set_up_early(unused[0], next_run)
                    return
            elif is_short and handover_in(run).training.exists() and all(standby.is_ready for standby in unused):
                await self._add(device_env)
            with suppress(TimeoutError):
                await asyncio.wait_for(has_ended.wait(), WATCH_SECONDS)

    async def take(self, device_env: Variables, run: NextRun) -> Standby | None:
        """Return a standby whose copy holds this run's code, or None if no standby can be used."""
        run = await self._by_its_tree(run)
        await self.clear_the_device(device_env, but_for=run)
        standby = min(self._on(device_env), key=lambda each: not each.set_up_for, default=None)
        if not standby:
            return None
        standby.is_taken = True
        for _ in range(round(LONGEST_START / POLL_SECONDS)):
            if standby.is_ready or standby.has_failed:
                break
            await asyncio.sleep(POLL_SECONDS)
        if standby.has_failed or not standby.is_ready:
            self._has_failed = standby.copy.is_whole and not standby.is_ready
            await self._dismiss(standby)
            return None
        if not standby.set_up_for:
            await self._check_out(standby.copy, run.code)
        self._waiting.remove(standby)
        return standby

    async def clear_the_device(self, device_env: Variables, but_for: NextRun | None = None) -> None:
        """End the standbys that were set up for any run except `but_for`, since they hold memory on the device."""
        for standby in self._on(device_env):
            if standby.set_up_for not in (None, but_for):
                await self._dismiss(standby)

    async def close(self) -> None:
        await asyncio.gather(*map(self._dismiss, list(self._waiting)))

    def _on(self, device_env: Variables) -> list[Standby]:
        return [each for each in self._waiting if each.device_env == device_env and not each.is_taken]

    def _unused(self, device_env: Variables) -> list[Standby]:
        return [each for each in self._on(device_env) if not each.set_up_for]

    async def _add(self, device_env: Variables) -> None:
        standby = Standby(await self._scratch.take(), device_env)
        variables = {**device_env, HANDOVER_VARIABLE: str(standby.copy.temporary)}
        standby.child = await self._start(standby.copy, variables, standby.hear)
        self._waiting.append(standby)

    async def _set_up_early(self, standby: Standby, run: NextRun) -> None:
        standby.set_up_for = await self._by_its_tree(run)
        handover = handover_in(standby.copy)
        try:
            await self._check_out(standby.copy, run.code)
            handover.send(handover.orders, {"AUTORESEARCH_SEED": str(run.seed)})
        except (GitError, OSError):  # the run that is being scored is not to blame
            await self._dismiss(standby)

    async def _by_its_tree(self, run: NextRun) -> NextRun:
        """Name the run's code by its tree, since a guess is made before the experiment has its commit."""
        return replace(run, code=await in_thread(self._scratch.workspace.git, "rev-parse", f"{run.code}^{{tree}}"))

    async def _dismiss(self, standby: Standby) -> None:
        await child.end(standby.child)
        self._waiting.remove(standby)
        self._scratch.give_back(standby.copy)
