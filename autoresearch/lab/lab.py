"""Puts a commit through the gates, and turns a request into a run."""

import asyncio
import functools
import math
import time
from dataclasses import replace
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Request, Run, Task, Verdict
from autoresearch.judge.pruner import Fault, early_stop
from autoresearch.lab import faults, gates
from autoresearch.lab.devices import Device, LostError
from autoresearch.lab.executor import Executor, Job, Outcome
from autoresearch.lab.output import Output, Source
from autoresearch.process.log import Log
from autoresearch.record.record import Record

SLOW_CHECK = 1.5  # times what it took on the baseline
POLL_SECONDS = 0.1
HOLDOUT_ALLOWANCE = 5  # times a derived timeout, since the baseline's runs say little of a holdout's length


class StoppedEarlyError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


def allowance(baseline_seconds: float) -> float:
    """The timeout for a command, from what it took on the baseline."""
    return max(2 * baseline_seconds, baseline_seconds + 60)


def with_artifacts(job: Job, folder: Path, task: Task, to_beat: float | None = None) -> Job:
    """The command is told the score to beat, so that it need not spend time on saving a loser."""
    if to_beat is None:
        to_beat = math.inf if task.direction == "minimize" else -math.inf
    return replace(job, artifacts=folder, env={**job.env, "AUTORESEARCH_TO_BEAT": repr(to_beat)})


class Lab:
    def __init__(self, record: Record, executor: Executor) -> None:
        self._record, self._history, self._task = record, record.history, record.history.task
        self._here = Device(executor)
        self._gate_seconds: dict[str, float] = {}

    @property
    def timeout(self) -> float | None:
        runs, fingerprint = self._history.baseline.runs, self._history.launch.fingerprint
        seconds = [run.seconds for run in runs if run.fingerprint == fingerprint and not run.fault]
        return self._task.timeout or (allowance(max(seconds)) if seconds else None)

    @property
    def usual_seconds(self) -> float:
        return max([1.0, *(run.seconds for run in self._history.best.runs if not run.fault)])

    async def try_gates(self, device: Device) -> None:
        """A gate that the baseline fails would refuse every idea, all night."""
        for gate in ("check", "screen"):
            began = time.monotonic()
            log = self._record.journal.log(f"baseline-{gate}")
            if refusal := await self._command_gate(gate, self._history.baseline.commit, log, device):
                raise SetupError(
                    f"{refusal.tail}\n\nThe baseline was {refusal.reason}\nMend the code, or `{gate}` in program.md."
                )
            self._gate_seconds[gate] = time.monotonic() - began

    async def gates(self, parent: Experiment, commit: str, turn: int) -> Verdict | None:
        """Those that need no device, cheapest first."""
        refusal = gates.inspect(self._record.workspace, self._task, parent.commit, commit)
        log = self._record.journal.check_log(turn, parent.number)
        if refusal or not self._task.check:
            return refusal
        history = self._history
        if history.running or history.unjudged or turn != next(iter(history.waiting), turn):
            return await self._check_beside_a_run(commit, log)
        return await self._fair_gate("check", commit, log, self._here)

    async def _check_beside_a_run(self, commit: str, log: Path) -> Verdict | None:
        """At low priority, which starves on a busy machine and cannot be raised again.

        So a slow attempt decides nothing: once a device waits for it, it is made afresh at the usual priority.
        """
        usual = SLOW_CHECK * self._gate_seconds["check"]
        began = time.monotonic()
        attempt = asyncio.ensure_future(self._fair_gate("check", commit, log, self._here, low_priority=True))
        try:
            while not attempt.done() and not self._has_an_idle_device:
                await asyncio.wait([attempt], timeout=POLL_SECONDS)
            await asyncio.wait([attempt], timeout=usual + POLL_SECONDS)
            if attempt.done() and (attempt.result() is None or time.monotonic() - began < usual):
                return attempt.result()
        finally:
            attempt.cancel()
            await asyncio.wait([attempt])
        while not self._has_an_idle_device:
            await asyncio.sleep(POLL_SECONDS)
        return await self._fair_gate("check", commit, log, self._here)

    @property
    def _has_an_idle_device(self) -> bool:
        history = self._history
        return max(len(history.running), len(history.unjudged)) < history.launch.workers

    async def screen(self, experiment: Experiment, device: Device) -> Verdict | None:
        return await self._fair_gate(
            "screen", experiment.commit, self._record.journal.screen_log(experiment.number), device
        )

    async def _fair_gate(
        self, gate: str, commit: str, log: Path, device: Device, low_priority: bool = False
    ) -> Verdict | None:
        """A refusal that may be the machine's doing stands only if it recurs after the baseline has passed."""
        attempt = functools.partial(self._command_gate, gate, device=device, low_priority=low_priority)
        refusal = await attempt(commit, log)
        if not refusal or not faults.may_be_the_machines(refusal.reason):
            return refusal
        control_log = log.with_stem(f"{log.stem}-control")
        if control := await attempt(self._history.baseline.commit, control_log):
            raise LostError(f"The baseline too is now {control.reason}. Mend the machine, and `run` resumes")
        return await attempt(commit, log)

    async def _command_gate(
        self, gate: str, commit: str, path: Path, device: Device, low_priority: bool = False
    ) -> Verdict | None:
        if not (command := getattr(self._task, gate)):
            return None
        timeout = None
        if gate in self._gate_seconds:  # a machine that has become busy gets a run's time more
            timeout = (self.timeout or 0) + min(allowance(self._gate_seconds[gate]), 20 * self._gate_seconds[gate] + 5)
        with Log(path) as log:
            device = device if gate == "screen" else self._here
            outcome = await device.executor.execute(
                Job(command, commit, 1, timeout, gate == "screen", device.env, low_priority=low_priority),
                lambda line, _: log.add(line),
            )
        return None if outcome.ok else gates.refusal(gate, self._explain(outcome, timeout, log), log.tail())

    def _explain(self, outcome: Outcome, timeout: float | None, log: Log) -> str:
        return faults.explain(outcome, timeout, log.tail())

    def is_in_doubt(self, run: Run) -> bool:
        """Whether a crash may be the machine's doing: by its words, or because the last idea ended the same way."""
        history = self._history
        if run.fault != "crash" or all(earlier.fault for earlier in history.best.runs):
            return False
        latest = history.judged[-1].verdict if history.judged else None
        return faults.may_be_the_machines(run.error) or bool(latest and latest.reason == run.error)

    async def control(self, run: Run, device: Device) -> str | None:
        """Run the best where this run crashed. Returns why that fails too, if it does."""
        history = self._history
        worked = [earlier for earlier in history.best.runs if not earlier.fault]
        # It need not finish: it has shown enough once it has outlived the crash.
        job = Job(
            self._task.run, history.best.commit, self._seed(worked[0].seed), 1.5 * run.seconds + 2, env=device.env
        )
        with Log(self._record.journal.log(f"{run.experiment:04d}-control")) as log:
            outcome = await device.executor.execute(job, lambda line, _: log.add(line))
        hangs = outcome.exit.timed_out and run.error.startswith("timed out")
        return self._explain(outcome, job.timeout, log) if hangs or not (outcome.ok or outcome.exit.timed_out) else None

    def _seed(self, seed: int) -> int:
        return seed + self._history.began.seed_offset

    async def run(self, request: Request, device: Device) -> Run:
        task, history = self._task, self._history
        experiment = history.experiments[request.experiment]
        command, timeout = task.run, self.timeout
        if task.holdout and request.purpose == "check":
            command, timeout = task.holdout, task.timeout or (timeout and HOLDOUT_ALLOWANCE * timeout)
        job = Job(command, experiment.commit, self._seed(request.seed), timeout, env=device.env)
        folder = self._record.journal.artifacts(experiment.number)
        may_be_the_best = not experiment.verdict or experiment is history.best
        if task.artifacts and request.seed == 1 and may_be_the_best and not folder.exists():
            rival = (
                history.scores(history.best, request.node).get(request.seed) if experiment is not history.best else None
            )
            job = with_artifacts(job, folder, task, rival)
        output = Output(task.metric, task.require if command == task.run else {})
        is_candidate = experiment.proposal and not experiment.verdict
        reference = history.best.runs[-1].curve if is_candidate and history.best.runs else []

        def listen(line: str, source: Source) -> None:
            log.add(line)
            if output.read(line, source) and (fault := early_stop(output.curve, reference)):
                raise StoppedEarlyError(fault)

        began, rewritten = time.monotonic(), []
        with Log(self._record.journal.run_log(request)) as log:
            try:
                outcome = await device.executor.execute(job, listen)
                rewritten = outcome.rewritten
                crash = None if outcome.ok else self._explain(outcome, job.timeout, log)
                fault = Fault("crash", crash) if crash else self._objection(experiment, output, rewritten)
            except StoppedEarlyError as error:
                fault, output = error.fault, Output(task.metric, curve=output.curve)
        numbers = output.numbers
        score = numbers.pop(task.metric, None)
        return Run(
            **request.model_dump(),
            fingerprint=history.launch.fingerprint,
            score=None if fault and fault.kind == "crash" else score,
            unit=output.unit,
            seconds=round(time.monotonic() - began, 4),
            fault=fault.kind if fault else None,
            error=fault.reason if fault else "",
            tail=log.tail() if fault else "",
            metrics=numbers,
            curve=[point for point in output.curve if math.isfinite(point[1])],
            rewritten=rewritten[:100],
        )

    def _objection(self, experiment: Experiment, output: Output, rewritten: list[str]) -> Fault | None:
        baseline = self._history.baseline
        outputs = {path for run in baseline.runs for path in run.rewritten}  # tracked, but the task's own to write
        if experiment is not baseline and (tampered := [path for path in rewritten[:100] if path not in outputs]):
            return Fault("crash", f"the run changed frozen files: {', '.join(tampered[:5])}")
        if self._task.metric not in output.numbers:
            return Fault("crash", output.why_no_score())
        if baseline.runs and (unit := baseline.runs[0].unit) != output.unit:
            return Fault("crash", f"its score is in {output.unit!r} and the baseline's in {unit!r}; print one unit")
        unmet = output.unmet_requirement()
        return Fault("discard", unmet) if unmet else None
