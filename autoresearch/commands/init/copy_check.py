"""Whether a run's copy is the project: it must score as the checkout does, with all that git does not track."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from autoresearch.commands.check_evaluator import SLOW_SECONDS, Finding
from autoresearch.commands.init import build_tools
from autoresearch.commands.init.build_tools import Keys
from autoresearch.commands.init.own_task import OwnTask
from autoresearch.commands.standalone_jobs import StandaloneJobs
from autoresearch.history import wording
from autoresearch.history.values import RunRequest
from autoresearch.judge.noise import Noise
from autoresearch.lab.job import JobKind, Result
from autoresearch.process.key_files import is_named_like_keys
from autoresearch.record import untracked
from autoresearch.record.observer import Observer

REPEATS = 3
CLEARLY = 6  # times the noise, which rests on few runs
SAME_TIME = 1.25  # as a ratio; a busy machine makes so much difference


@dataclass(frozen=True)
class Measured:
    """A run and the check, in one kind of copy."""

    run: Result
    check: Result | None

    @property
    def skipped(self) -> int:
        tallies = [result.output.form.tally for result in (self.run, self.check) if result]
        return sum(tally.skipped for tally in tallies if tally)


def difference(copy: Measured, checkout: Measured, repeats: Sequence[Result], is_timed: bool) -> str | None:
    """Say how the copy differs from the checkout, if it does. `repeats` are further runs in the copy, on one seed."""
    if copy.skipped > checkout.skipped:
        return f"a copy skips {wording.count(copy.skipped, 'test')}, and your checkout {checkout.skipped}"
    scores = [_score(run) for run in [copy.run, *repeats] if not run.cause]
    ours, theirs = fmean(scores), _score(checkout.run)
    if abs(ours - theirs) <= CLEARLY * Noise.within(scores).deviation:
        return None
    if is_timed and max(ours, theirs) <= SAME_TIME * min(ours, theirs):
        return None
    return f"a copy scores {ours:.6g}, and your checkout {theirs:.6g}"


def _score(run: Result) -> float:
    """A suite's own score is a ratio to itself."""
    return run.output.mean_of_the_rows if run.output.task.is_a_suite else run.score


@dataclass(frozen=True)
class CopyCheck:
    """Compares a run's copy with the checkout, and changes the task's keys until they score alike."""

    own: OwnTask
    observer: Observer

    async def finding(self) -> Finding | None:
        """A copy lacks what git does not track. Code may then fall back on something else, and not complain."""
        workspace = self.own.workspace
        task = self.own.settings.task
        if not self.own.first or self.own.first.cause:
            return None
        unseen = [name for name in untracked.unseen(workspace, task) if not is_named_like_keys(name)]
        built = [name for name in unseen if untracked.is_built(workspace, name)]
        modules = [name for name in built if untracked.EXTENSION.search(name)]
        await self._build_extensions(modules)
        others = self.own.possible_inputs(unseen)
        if not (others or modules) or self.own.first.seconds > SLOW_SECONDS:
            return None
        self.observer.doing("Trying it with your untracked files too, which are only read")
        as_it_is = self.own.linking([*others, *modules]) | {"build": None if modules else self.own.keys.get("build")}
        checkout = await self._measure(as_it_is)
        if not checkout:  # it writes to one of them
            return None
        problem = await self._unlike(checkout, {})
        if not problem:
            return Finding("copy", "ok", "a run's copy scores as your checkout does")
        for names in filter(None, [others, [] if self.own.edits_compiled_code else [*others, *modules]]):
            if not await self._unlike(checkout, self.own.linking(names)):
                self.own.keys |= self.own.linking(names)
                self.own.first = await self.own.jobs(self.observer).attempt()
                return Finding("copy", "ok", f"{problem}, unless {', '.join(names[:8])} is linked, so `link` names it")
        lacking = ", ".join([*modules, *others][:8])
        return Finding(
            "copy", "warning", f"{problem}. A copy lacks {lacking}: give `--build` the command that makes it."
        )

    async def _build_extensions(self, modules: list[str]) -> None:
        task = self.own.settings.task
        if task.build or not self.own.edits_compiled_code:
            return
        for keys in build_tools.extension_builds(self.own.workspace.root, task, modules):
            self.observer.note(f"The package has compiled code, so this build is tried in a copy: {keys['build']}")
            attempt = await self.own.jobs(self.observer, keys).attempt()
            if not attempt.cause:
                self.own.keys |= keys
                self.own.first = attempt
                return
            self.observer.note(f"That failed: {attempt.message}")

    async def _measure(self, keys: Keys) -> Measured | None:
        jobs = self._jobs(keys)
        run = await jobs.attempt()
        check = await jobs.attempt(JobKind.CHECK) if jobs.task.check and not run.cause else None
        return None if run.cause else Measured(run, check)

    def _jobs(self, keys: Keys) -> StandaloneJobs:
        assert self.own.first
        first = self.own.first.as_a_run(RunRequest(experiment=0, seed=1))
        return replace(self.own.jobs(self.observer, keys), first=first)

    async def _unlike(self, checkout: Measured, keys: Keys) -> str | None:
        copy = await self._measure(keys)
        if not copy:
            return "a copy fails"
        repeats: list[Result] = []
        while problem := difference(copy, checkout, repeats, self.own.is_timing):
            if len(repeats) == REPEATS:
                return problem
            repeats.append(await self._jobs(keys).attempt())
        return None
