"""Puts a commit through the gates, and turns a request into a run."""

import math
import time
from dataclasses import replace
from pathlib import Path

from autoresearch.errors import SetupError
from autoresearch.history.fold import Experiment
from autoresearch.history.values import Request, Run, Task, Verdict
from autoresearch.judge.early import Fault, early_stop
from autoresearch.lab import gates
from autoresearch.lab.executor import Executor, Job
from autoresearch.lab.faults import explain
from autoresearch.lab.output import Output
from autoresearch.process.log import Log
from autoresearch.record.record import Record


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
        self._record, self._history, self._task, self._executor = record, record.history, record.history.task, executor
        self._gate_seconds: dict[str, float] = {}

    @property
    def timeout(self) -> float | None:
        seconds = [run.seconds for run in self._history.current_runs(self._history.baseline) if not run.fault]
        return self._task.timeout or (allowance(max(seconds)) if seconds else None)

    async def try_gates(self) -> None:
        """A gate that the baseline fails would refuse every idea, all night."""
        for gate in ("check", "screen"):
            began = time.monotonic()
            if refusal := await self._command_gate(gate, self._history.baseline.commit, "baseline"):
                raise SetupError(
                    f"{refusal.tail}\n\nThe baseline was {refusal.reason}\nMend the code, or `{gate}` in program.md."
                )
            self._gate_seconds[gate] = time.monotonic() - began

    async def gates(self, parent: Experiment, commit: str, turn: int) -> Verdict | None:
        """Those that need no device, cheapest first."""
        refusal = gates.inspect(self._record.workspace, self._task, parent.commit, commit)
        return refusal or await self._command_gate("check", commit, f"turn-{turn:04d}-on-{parent.number}")

    async def screen(self, experiment: Experiment) -> Verdict | None:
        return await self._command_gate("screen", experiment.commit, f"{experiment.number:04d}")

    async def _command_gate(self, gate: str, commit: str, name: str) -> Verdict | None:
        if not (command := getattr(self._task, gate)):
            return None
        timeout = None
        if gate in self._gate_seconds:  # at low priority, a gate may have to sit out a whole run
            timeout = (self.timeout or 0) + min(allowance(self._gate_seconds[gate]), 20 * self._gate_seconds[gate] + 5)
        with Log(self._record.journal.log(f"{name}-{gate}")) as log:
            outcome = await self._executor.execute(Job(command, commit, 1, timeout, gate == "screen"), log.add)
        if outcome.exit.ok:
            return None
        return gates.refusal(gate, explain(outcome.exit, timeout, log.tail(), self._task), log.tail())

    async def run(self, request: Request) -> Run:
        task, history = self._task, self._history
        experiment = history.experiments[request.experiment]
        command = task.holdout if task.holdout and request.purpose == "check" else task.run
        job = Job(command, experiment.commit, request.seed, self.timeout)
        folder = self._record.journal.artifacts(experiment.number)
        may_be_the_best = not experiment.verdict or experiment is history.best
        if task.artifacts and request.purpose == "search" and may_be_the_best and not folder.exists():
            rival = history.scores(history.best).get(request.seed) if experiment is not history.best else None
            job = with_artifacts(job, folder, task, rival)
        output = Output(task.metric, task.require if command == task.run else {})
        is_candidate = experiment.proposal and not experiment.verdict
        reference = history.best.runs[-1].curve if is_candidate and history.best.runs else []

        def listen(line: str) -> None:
            log.add(line)
            if output.read(line) and (fault := early_stop(output.curve, reference)):
                raise StoppedEarlyError(fault)

        began, rewritten = time.monotonic(), []
        with Log(self._record.journal.run_log(request)) as log:
            try:
                outcome = await self._executor.execute(job, listen)
                rewritten = outcome.rewritten
                crash = None if outcome.exit.ok else explain(outcome.exit, job.timeout, log.tail(), task)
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
