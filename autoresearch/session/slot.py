"""The device's work: runs, verdicts and the closing check."""

from dataclasses import dataclass

from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import events
from autoresearch.history.fold import Experiment
from autoresearch.history.values import Request, Run
from autoresearch.judge.closing import closing_runs
from autoresearch.judge.judge import Judge
from autoresearch.lab.lab import Lab
from autoresearch.record.record import Record
from autoresearch.session.advice import advise


@dataclass(frozen=True)
class Slot:
    record: Record
    lab: Lab
    judge: Judge

    async def conduct(self, experiment: Experiment) -> None:
        """Take one idea from commit to verdict."""
        history = self.record.history
        refusal = await self.lab.screen(experiment) if experiment.proposal and not experiment.runs else None
        while not refusal and (request := self.judge.next_run(experiment, history)):  # of the candidate, or the best
            await self.measure(request)
        self.record.close(experiment, refusal or self.judge.verdict(experiment, history))

    async def closing_check(self) -> list[Run]:
        """Returns the runs that failed."""
        runs = [await self.measure(request) for request in closing_runs(self.record.history)]
        return [run for run in runs if run.score is None]

    async def measure(self, request: Request) -> Run:
        history = self.record.history
        self.record.add(events.RunBegan(request=request))
        run = await self.lab.run(request)
        self.record.add(events.RunEnded(run=run))
        is_the_yardstick = run.experiment in (0, history.best.number) and run.seed == 1
        if run.fault and is_the_yardstick:
            raise self._no_yardstick(run)
        return run

    def _no_yardstick(self, run: Run) -> AutoresearchError:
        record = self.record
        who = f"The best so far, #{run.experiment}," if run.experiment else "The baseline"
        fix = advise(record.workspace, record.history.task, run.error, run.tail)
        log = record.journal.run_log(run)
        return SetupError(
            f"{run.tail}\n\n{who} could not be scored: {run.error}.\n{fix}\nIts output is in {log}".strip()
        )
