"""Runs the session's gates and measurements, and rules out the machine before blaming an edit for a failure."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import events
from autoresearch.history.cause import Cause
from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Form, Run, RunRequest, Verdict
from autoresearch.history.wording import duration, one_line
from autoresearch.judge.pruner import LostRunPruner
from autoresearch.lab import faults, gates
from autoresearch.lab.devices import Device, LostError
from autoresearch.lab.job import BUDGET_VARIABLE, Job, JobKind, Result, allowance, run_timeout
from autoresearch.lab.lab import Lab
from autoresearch.lab.referee import only_compiles_ahead
from autoresearch.process.setup_protocol import STOPPED_EARLY
from autoresearch.process.threads import in_thread
from autoresearch.program.baseline_hints import advise, on_denials
from autoresearch.record.observer import Observer
from autoresearch.record.record import Record
from autoresearch.scores import requirements
from autoresearch.search.gate import scope_violation
from autoresearch.search.memory import Lesson
from autoresearch.session.scheduler import SLOW_CHECK
from autoresearch.session.state import Candidate, CheckProposal, CompileAhead
from autoresearch.text import decode

PAUSES = (0.2, 1, 2, 4)  # waits before each retry of a run that the machine failed, in run lengths
LEAST_SHARE_OF_A_BUDGET = 0.75
HOLDOUT_ALLOWANCE = 5  # times a derived timeout, since the baseline's runs say little of a holdout's length


@dataclass
class Jobs:
    """Builds each job from the history, has the lab execute it, and writes runs to the journal."""

    record: Record
    here: Device  # for `build` and `check`, which need no GPU
    observer: Observer
    lessons: list[Lesson] = field(default_factory=list)
    may_work_ahead: Callable[[], bool] = lambda: False  # whether other work may go on during a run
    gate_seconds: dict[JobKind, float] = field(default_factory=dict)  # what each gate took on the baseline
    _gate_forms: dict[JobKind, list[Form]] = field(default_factory=dict)  # each gate's output form on the baseline
    _has_warned_of_the_holdout: bool = False
    _has_told_of_a_build: bool = False

    def __post_init__(self) -> None:
        self._history = self.record.history
        self._task = self._history.task
        self._lab = Lab(self._task)
        self.compiles_ahead = only_compiles_ahead(self._task)

    def _is_a_gate(self, kind: JobKind) -> bool:
        return bool(kind.command(self._task)) and not (kind is JobKind.BUILD and self.compiles_ahead)

    async def try_gates(self, device: Device) -> None:
        """Run each gate on the baseline, and raise if one fails, since it would refuse every edit all night."""
        for kind, place in ((JobKind.BUILD, self.here), (JobKind.CHECK, self.here), (JobKind.SCREEN, device)):
            if not self._is_a_gate(kind):
                continue
            self.observer.doing("Trying the gates on the baseline")
            job = Job(kind, self._history.baseline.commit, self.record.journal.log(f"baseline-{kind}"))
            result = await self._lab.execute(job, place)
            if result.cause:
                reason = _refusal(kind, result).reason
                fix = (
                    on_denials(self.record.workspace, self._task, result.tail)
                    or f"Fix the code, or `{kind}` in program.md."
                )
                raise SetupError(f"{result.tail}\n\nThe baseline was {reason}\n{fix}")
            await in_thread(self._tell_of_denials, job.log)
            self.gate_seconds[kind] = result.seconds
            self._gate_forms[kind] = [] if kind is JobKind.BUILD else [result.output.form]

    async def check(self, action: CheckProposal) -> Candidate | None:
        """Rebase a proposal onto its parent, and run the gates that need no device, cheapest first.

        Return None if a slow refusal at low priority proves nothing.
        """
        proposal = action.proposal
        tree = f"{proposal.draft}^{{tree}}"
        shape = proposal.shape
        if action.parent.number != proposal.assignment.parent:
            tree = await in_thread(self.record.rebase_draft, proposal, action.parent)
            shape = await in_thread(self.record.edits.shape, tree)
        if violation := scope_violation(proposal, self._history, self.lessons):
            return Candidate(tree, shape, gates.refusal("scope", violation, is_final=False))
        if proposal.veto:
            return Candidate(tree, shape, gates.refusal("review", proposal.veto, is_final=False))
        if self._history.repeated_by(shape, proposal.assignment, proposal.wish) is not None:
            return Candidate(tree, shape, None)
        refusal = await in_thread(gates.inspect, self.record.workspace, self._task, action.parent.commit, tree)
        if not refusal and not proposal.is_the_users and not proposal.takes_back:
            refusal = await in_thread(gates.of_the_seed, self.record.workspace, action.parent.commit, tree)
        journal = self.record.journal
        for kind, log in ((JobKind.BUILD, journal.build_log), (JobKind.CHECK, journal.check_log)):
            if refusal or not self._is_a_gate(kind):
                continue
            began = time.monotonic()
            refusal = await self._gate(kind, tree, log(*action.key), self.here, action.low_priority)
            was_slow = time.monotonic() - began >= SLOW_CHECK * self.gate_seconds[kind]
            if refusal and action.low_priority and was_slow:  # it may have failed only for lack of CPU time
                return None
        return Candidate(tree, shape, refusal)

    async def compile_ahead(self, action: CompileAhead) -> None:
        """Fill the compile cache for a candidate while the device is busy with another run.

        A failure does no harm, since the candidate's run compiles what is missing. That costs device time, so the user
        is told once.
        """
        job = Job(JobKind.BUILD, action.tree, self.record.journal.build_log(*action.key), low_priority=True)
        with suppress(LostError):  # the device's own run will find that
            result = await self._lab.execute(job, action.device)
            cause = result.tail.partition(STOPPED_EARLY)[2].strip() or result.message
            if cause and not self._has_told_of_a_build:
                self._has_told_of_a_build = True
                self.observer.note(
                    f"A build ahead stopped early, so the device waits while that run compiles: {one_line(cause, 300)} "
                    f"Its output is in {os.path.relpath(job.log)}. Later ones are not reported."
                )

    async def screen(self, experiment: Experiment, device: Device) -> Verdict | None:
        log = self.record.journal.screen_log(experiment.number)
        return await self._gate(JobKind.SCREEN, experiment.commit, log, device)

    async def _gate(
        self, kind: JobKind, commit: str, log: Path, device: Device, low_priority: bool = False
    ) -> Verdict | None:
        """Run one gate, and return its refusal, or None if the code passes.

        A refusal that the machine may have caused stands only if it recurs after the baseline has passed the gate.
        """
        usual = self.gate_seconds[kind]
        # Allow one run's timeout extra, in case the machine has become busy.
        timeout = (run_timeout(self._history) or 0) + min(allowance(usual), 20 * usual + 5)
        job = Job(kind, commit, log, timeout=timeout, low_priority=low_priority, forms=self._gate_forms[kind])
        result = await self._lab.execute(job, device)
        if faults.may_be_the_machines(result):
            on_the_baseline = replace(
                job, commit=self._history.baseline.commit, log=log.with_stem(f"{log.stem}-control")
            )
            control = await self._lab.execute(on_the_baseline, device)
            if control.cause:
                reason = _refusal(kind, control).reason
                raise LostError(f"The baseline too is now {reason}. Fix the machine, and `run` resumes")
            result = await self._lab.execute(job, device)
        return _refusal(kind, result) if result.cause else None

    async def measure(self, request: RunRequest, device: Device) -> None:
        """Make one run and write its result to the journal. The runner has already written the first `RunBegan`."""
        result = await self._despite_the_machine(request, device)
        experiment = self._history.experiments[request.experiment]
        run = result.as_a_run(request, self._history.launch.fingerprint)
        if run.budget and not run.fault and run.trained_seconds < LEAST_SHARE_OF_A_BUDGET * run.budget:
            self.record.add(events.RunLost(request=request, cause="it did not use the budget"))
            raise SetupError(
                f"A run took {duration(run.trained_seconds)} of its budget of {duration(run.budget)}, so it proves "
                f"nothing. Let the task's command train for ${BUDGET_VARIABLE} seconds where that is set."
            )
        self.record.add(events.RunEnded(run=run))
        is_needed = run.seed == 1 and run.experiment in (0, self._history.best.number)
        if result.cause and is_needed and 1 not in self._history.scores(experiment, run.node):
            raise self._nothing_to_compare_with(run, result)
        if experiment is self._history.baseline and len(experiment.runs) == 1:
            log = self.record.journal.run_log(request)
            await in_thread(self._tell_of_denials, log)
        if self._task.holdout and run.purpose == "check" and not result.cause:
            self._warn_of_the_holdout(result)

    async def _despite_the_machine(self, request: RunRequest, device: Device) -> Result:
        """Make a run, and repeat it if its crash may not be the code's fault.

        A crash of code that has scored before counts only if it recurs. A crash that the machine may have caused has to
        recur right after the best has run well.
        """
        pauses = list(PAUSES)
        is_decisive = False
        while True:
            try:
                result = await self._run(request, device)
                is_in_doubt = self._is_in_doubt(result)
                if is_decisive or not (is_in_doubt or self._may_be_chance(request, result)):
                    return result
                trouble = await self._control(request, result, device) if is_in_doubt else None
            except LostError as error:
                self.record.add(events.RunLost(request=request, cause=str(error)))
                raise
            self.record.add(events.RunLost(request=request, cause=result.message))
            if trouble and (not pauses or self._has_lost_its_data):
                raise LostError(f"runs fail here even for code that has worked: {trouble}")
            self.record.add(events.RunBegan(request=request))  # before the pause, so that no other device is given it
            if trouble:
                usual_seconds = max([1.0, *(run.seconds for run in self._history.best.runs if not run.fault)])
                await asyncio.sleep(pauses.pop(0) * usual_seconds)
            is_decisive = not trouble

    @property
    def _has_lost_its_data(self) -> bool:
        """Whether the files from `setup` are gone. Waiting does not help then: `setup` has to run again."""
        return bool(self._task.setup) and not self.record.workspace.set_up_mark.exists()

    async def _run(self, request: RunRequest, device: Device) -> Result:
        experiment = self._history.experiments[request.experiment]
        best = self._history.best
        pruner = LostRunPruner()
        if experiment.proposal and not experiment.verdict and best.runs:
            pruner = LostRunPruner(best.runs[-1].curve)
        return await self._lab.execute(self._job_for(request, experiment), device, pruner)

    def _job_for(self, request: RunRequest, experiment: Experiment) -> Job:
        history = self._history
        task = self._task
        journal = self.record.journal
        seed = request.seed + history.began.seed_offset
        job = Job(JobKind.RUN, experiment.commit, journal.run_log(request), seed, run_timeout(history))
        job = replace(job, may_start_the_next=self.may_work_ahead(), tag=history.tag, experiment=str(experiment.number))
        if task.holdout and request.purpose == "check":
            job = replace(job, kind=JobKind.HOLDOUT)
            if job.timeout and not task.timeout:
                job = replace(job, timeout=HOLDOUT_ALLOWANCE * job.timeout)
        job = job.read_like_the_baseline(history) if experiment is history.baseline else job.held_to(history)
        if request.budget:
            return job.with_budget(request.budget)
        folder = journal.artifacts(experiment.number)
        if not task.artifacts or request.seed != 1 or folder.exists():
            return job
        if experiment is history.best:
            return job.with_artifacts(folder, task)
        if not experiment.verdict:
            return job.with_artifacts(folder, task, to_beat=history.scores(history.best, request.node).get(1))
        return job

    def _is_in_doubt(self, result: Result) -> bool:
        """Return whether the machine may have caused this crash.

        Either its cause suggests so, or the last experiment failed with the same message.
        """
        history = self._history
        if not result.cause or result.cause.status != "crash" or all(run.fault for run in history.best.runs):
            return False
        last_runs = history.judged[-1].runs if history.judged else []
        return faults.may_be_the_machines(result) or any(run.error == result.message for run in last_runs)

    def _may_be_chance(self, request: RunRequest, result: Result) -> bool:
        if not result.cause or result.cause.status != "crash" or result.cause is Cause.FROZEN_FILE:
            return False
        return bool(self._history.experiments[request.experiment].readings)

    async def _control(self, request: RunRequest, crash: Result, device: Device) -> str | None:
        """Run the best on the device that had the crash. Return its error message if it fails too, or else None."""
        history = self._history
        seed = next(run.seed for run in history.best.runs if not run.fault) + history.began.seed_offset
        log = self.record.journal.log(f"{request.experiment:04d}-control")
        # It need not finish: it has shown enough once it has outlived the crash.
        job = Job(JobKind.CONTROL, history.best.commit, log, seed, timeout=1.5 * crash.seconds + 2)
        control = await self._lab.execute(job, device)
        has_outlived_it = control.cause is Cause.TIMEOUT and crash.cause is not Cause.TIMEOUT
        return control.message if control.cause and not has_outlived_it else None

    def _nothing_to_compare_with(self, run: Run, result: Result) -> AutoresearchError:
        history = self._history
        who = f"The best so far, #{run.experiment}," if run.experiment else "The baseline"
        is_running_elsewhere = any(request.node != run.node for request in history.running)
        if is_running_elsewhere or (run.node and history.scores(history.experiments[run.experiment])):
            return LostError(f"{who.rstrip(',').lower()} fails on it: {run.error}")
        fix = advise(self.record.workspace, self._task, result)
        log = self.record.journal.run_log(run)
        return SetupError(
            f"{run.tail}\n\n{who} could not be scored: {run.error}.\n{fix}\nIts output is in {log}".strip()
        )

    def _tell_of_denials(self, log: Path) -> None:
        """Tell the user of any paths that the sandbox denied to the baseline.

        The task went on without them, perhaps more slowly or with other data.
        """
        with suppress(OSError):
            if advice := on_denials(self.record.workspace, self._task, decode(log.read_bytes())):
                self.observer.note(advice)

    def _warn_of_the_holdout(self, result: Result) -> None:
        names = requirements.unprinted(result.output)
        if names and not self._has_warned_of_the_holdout:
            self._has_warned_of_the_holdout = True
            self.observer.note(f"The holdout never prints {', '.join(names)}, so `require` cannot check that there.")


def _refusal(kind: JobKind, result: Result) -> Verdict:
    return gates.refusal(kind.value, result.message, result.tail).model_copy(update={"cause": result.cause})
