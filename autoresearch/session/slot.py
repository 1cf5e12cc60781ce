"""One device's work: runs and verdicts."""

import asyncio
from dataclasses import dataclass

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import events
from autoresearch.history.experiment import Experiment
from autoresearch.history.values import Request, Run
from autoresearch.judge.judge import Judge
from autoresearch.lab.devices import Device, LostError
from autoresearch.lab.lab import Lab
from autoresearch.program.baseline_hints import advise
from autoresearch.record.record import Record
from autoresearch.session.observer import Changes

PAUSES = (0.2, 1, 2, 4)  # before each further attempt at a run that the machine fails, in runs' lengths


@dataclass(frozen=True, eq=False)
class Slot:
    record: Record
    lab: Lab
    judge: Judge
    device: Device
    changes: Changes

    async def conduct(self, experiment: Experiment) -> None:
        """Take one idea from commit to verdict."""
        history, refusal = self.record.history, experiment.refusal
        if not refusal and experiment.proposal and not experiment.runs:
            refusal = await self.lab.screen(experiment, self.device)
        while not refusal and (request := self.judge.next_run(experiment, history)):  # of the candidate, or the best
            await self.measure(request)
        self.record.close(experiment, refusal or self.judge.verdict(experiment, history))

    async def measure(self, request: Request) -> Run | None:
        """If another slot is at this very run, only wait for that."""
        history = self.record.history
        if request in history.running:
            await self.changes.wait(60)
            return None
        run = await self._despite_the_machine(request)
        self.record.add(events.RunEnded(run=run))
        if run.fault and run.experiment in (0, history.best.number) and run.seed == 1:
            raise self._no_yardstick(run)
        return run

    async def _despite_the_machine(self, request: Request) -> Run:
        """A crash that may be the machine's doing counts only if it recurs right after the best has run well."""
        pauses, pause, is_proven = list(PAUSES), 0.0, False
        while True:
            self.record.add(events.RunBegan(request=request))  # before any pause, so that no other slot takes it
            if pause:
                await asyncio.sleep(pause * self.lab.usual_seconds)
            try:
                run = await self.lab.run(request, self.device)
                if is_proven or not self.lab.is_in_doubt(run):
                    return run
                trouble = await self.lab.control(run, self.device)
            except LostError as error:
                self.record.add(events.RunLost(request=request, cause=str(error)))
                raise
            self.record.add(events.RunLost(request=request, cause=run.error))
            if trouble and not pauses:
                raise LostError(f"runs fail here even for code that has worked: {trouble}")
            pause, is_proven = pauses.pop(0) if trouble else 0.0, not trouble

    def _no_yardstick(self, run: Run) -> AutoresearchError:
        record = self.record
        who = f"The best so far, #{run.experiment}," if run.experiment else "The baseline"
        elsewhere = any(request.node != run.node for request in record.history.running)
        if elsewhere or (run.node and record.history.scores(record.history.experiments[run.experiment])):
            return LostError(f"{who.rstrip(',').lower()} fails on it: {run.error}")
        fix = advise(record.workspace, record.history.task, run.error, run.tail)
        log = record.journal.run_log(run)
        return SetupError(
            f"{run.tail}\n\n{who} could not be scored: {run.error}.\n{fix}\nIts output is in {log}".strip()
        )
