"""Turn a job into a result. This is where it is decided whether a run counts, for sessions and all other commands."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from autoresearch.history.cause import Cause
from autoresearch.history.values import INSTRUCTIONS, Form, Task
from autoresearch.judge.pruner import Pruner, Stop
from autoresearch.lab import faults
from autoresearch.lab.devices import Device
from autoresearch.lab.job import Job, JobKind, Result
from autoresearch.process.log import Log
from autoresearch.process.secrets import redact
from autoresearch.scores import form, requirements
from autoresearch.scores.output import Output, Source
from autoresearch.scores.rows import MOST_ROWS

MOST_REWRITTEN = 100


class PrunedError(Exception):
    """Raised by the listener of a command's output, to stop the command early."""

    def __init__(self, stop: Stop) -> None:
        self.stop = stop


@dataclass(frozen=True)
class Lab:
    """The runner of one task's jobs. It needs no session."""

    task: Task
    on_progress: Callable[[str], None] = lambda line: None

    async def execute(self, job: Job, device: Device, pruner: Pruner | None = None) -> Result:
        task = self.task
        may_count = (
            INSTRUCTIONS in task.names and not task.pattern and job.kind.command(task) in (task.run, task.holdout)
        )
        result = await self._execute(
            replace(job, counts_instructions=may_count and job.counts_instructions), device, pruner
        )
        is_undecided = may_count and job.counts_instructions is None and job.kind.is_scored
        if is_undecided and not result.has_crashed and INSTRUCTIONS not in result.output.values:
            return await self._execute(replace(job, counts_instructions=True), device, pruner)
        return result

    async def _execute(self, job: Job, device: Device, pruner: Pruner | None) -> Result:
        output = Output(self.task, job.units, job.patterns, job.row_names, job.scale)
        began = time.monotonic()
        rewritten = []
        cpu_seconds = 0.0

        def listen(text: str, source: Source) -> None:
            if source != "file":
                log.add(text)
            if source == "build":
                return
            for line in output.take(text, source):
                self.on_progress(line)
                if pruner and source != "file" and (stop := pruner.prune(output.curve)):
                    raise PrunedError(stop)

        with Log(job.log) as log:
            try:
                outcome = await device.executor.execute(replace(job, device_env=device.env), listen)
            except PrunedError as error:
                output = Output(self.task, curve=output.curve)  # nothing that it printed is final
                fault: faults.Fault | None = (error.stop.cause, error.stop.message)
            else:
                rewritten = outcome.rewritten[:MOST_REWRITTEN]
                began += outcome.build_seconds
                cpu_seconds = outcome.exit.cpu_seconds
                output.finish(outcome.exit.seconds, outcome.instructions)
                fault = faults.of_the_command(outcome, outcome.timeout or job.timeout, faults.tail_of(log))
                if fault and outcome.is_of_the_build and job.kind is not JobKind.BUILD:
                    fault = (fault[0], f"{fault[1]}, in `build`")
                if not fault and job.kind.is_scored:
                    fault = _fault_of_the_files(job, rewritten) or _fault_of_the_score(output, job.kind, job.forms)
                elif not fault and (departure := form.of_a_gate(output, job.forms)):
                    fault = Cause.OTHER_FORM, departure
        cause, message = fault or (None, "")
        tail = faults.tail_of(log)
        return Result(output, time.monotonic() - began, cause, redact(message), tail, rewritten, cpu_seconds)

    def rescore(self, result: Result) -> Result:
        """Read the result of a run again with this task's metric, if the run was made before the metric was chosen."""
        result = replace(result, output=result.output.as_of(self.task))
        if result.has_crashed:
            return result
        cause, message = _fault_of_the_score(result.output, JobKind.RUN, ()) or (None, "")
        return replace(result, cause=cause, message=redact(message))


def _fault_of_the_files(job: Job, rewritten: list[str]) -> faults.Fault | None:
    tampered = [path for path in rewritten if job.may_rewrite is not None and path not in job.may_rewrite]
    if tampered:
        return Cause.FROZEN_FILE, f"the run changed frozen files: {', '.join(tampered[:5])}"
    return None


def _fault_of_the_score(output: Output, kind: JobKind, forms: Sequence[Form]) -> faults.Fault | None:
    task = output.task
    is_holdout = kind is JobKind.HOLDOUT  # another command, which need not print all that `run` does
    quantities = output.quantities
    if task.is_a_suite and len(output.rows) > MOST_ROWS:
        return Cause.NO_SCORE, f"`{task.metric}` names over {MOST_ROWS} rows. Narrow it, or run fewer benchmarks"
    for name in [task.metric] if is_holdout else task.objectives:
        if name not in quantities:
            return Cause.NOT_FINITE if name in output.values else Cause.NO_SCORE, output.why_no_number(name)
        unit = quantities[name].unit
        if (usual := output.units.get(name, unit)) != unit:
            what = "score" if name == task.metric else f"`{name}`"
            return Cause.OTHER_UNIT, f"its {what} is in {unit!r} and the baseline's in {usual!r}; print one unit"
    if departure := form.of_a_run(output, forms):
        return Cause.OTHER_FORM, departure
    unmet = requirements.unmet(output, only_printed=is_holdout)
    return (Cause.REQUIRE, unmet) if unmet else None
