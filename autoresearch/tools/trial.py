"""The tool `trial`: a short run of the edit as it stands. It makes no row and gets no verdict."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel

from autoresearch.agents import digest
from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.judge.pruner import LostRunPruner
from autoresearch.lab import gates, requirements
from autoresearch.lab.devices import LostError
from autoresearch.lab.job import Job, JobKind, Result, run_timeout
from autoresearch.lab.lab import Lab
from autoresearch.process.threads import aside
from autoresearch.record import drafts
from autoresearch.tools.tool import ToolError, Workplace

SHORT_RUN = 30.0  # seconds
TRIAL_SEED = 500  # between the search's and the closing check's, so that no verdict rests on luck that a trial chose
TRIALS_IN_A_TURN = 4
SHARE = 0.2  # of the devices' time
FREE_SECONDS = 120.0  # that trials may take whatever their share


class NoArguments(BaseModel):
    """The edit is in the files."""


def may_have_trials(history: History) -> bool:
    """Without the key `trial`, that is known only once the baseline has run."""
    seconds = [run.seconds for run in history.baseline.runs if not run.fault]
    return bool(history.task.trial) or min(seconds, default=0.0) < SHORT_RUN


@dataclass
class Trial:
    """Runs it as any job is run: in a fresh copy, on a device that the scheduler lends."""

    place: Workplace
    made: int = 0

    name: ClassVar[str] = "trial"
    arguments: ClassVar[type[BaseModel]] = NoArguments
    description: ClassVar[str] = (
        "Run the files as they are now, briefly, on the real device, and get the output. Use it to catch a crash, or "
        f"to see speed and memory. It gives no verdict. You have {TRIALS_IN_A_TURN} in a turn; each delays a run."
    )

    async def call(self, arguments: NoArguments) -> str:
        record = self.place.record
        history = record.history
        self._check_the_budget()
        tree, restored = await aside(self._snapshot)
        async with self.place.device() as device:
            self._check_the_budget()  # a whole run may have passed
            self.made += 1
            log = record.journal.trial_log(self.place.turn, self.made)
            job = Job(JobKind.TRIAL, tree, log, TRIAL_SEED + history.began.seed_offset, run_timeout(history))
            if not history.task.trial:
                job = job.held_to(history)
            try:
                result = await Lab(history.task).execute(job, device, LostRunPruner())
            except LostError as error:
                raise ToolError(f"The device failed, through no fault of your edit: {error}") from error
        lines = self._describe(job, result)
        if restored:
            lines.append(f"These may not be changed, and were put back first: {', '.join(restored[:10])}")
        if result.cause:
            raise ToolError("\n".join(lines))
        return "\n".join(lines)

    def _check_the_budget(self) -> None:
        record = self.place.record
        history = record.history
        allowed = max(FREE_SECONDS, SHARE * record.elapsed * history.launch.workers)
        if not may_have_trials(history):
            raise ToolError("This task has no trial: a run takes too long, and program.md names no shorter `trial`.")
        if self.made >= TRIALS_IN_A_TURN:
            raise ToolError(
                f"You have had this turn's {TRIALS_IN_A_TURN} trials. Finish your edit; the runner measures it."
            )
        if history.lent_seconds["trial"] >= allowed:
            raise ToolError(f"Trials have had their {SHARE:.0%} of the device for now. Finish your edit without one.")

    def _snapshot(self) -> tuple[str, list[str]]:
        copy = self.place.copy
        workspace = self.place.record.workspace
        task = self.place.record.history.task
        restored = drafts.restore_frozen(copy, workspace, task)
        try:
            tree = drafts.snapshot(copy, workspace, task)
        except drafts.UnstorableError as error:
            raise ToolError(f"There is no trial, because {error}.") from error
        if refusal := gates.inspect(workspace, task, self.place.record.history.baseline.commit, tree):
            raise ToolError(f"There is no trial, because the edit would be {refusal.reason}")
        return tree, restored

    def _describe(self, job: Job, result: Result) -> list[str]:
        feedback = self.place.feedback
        history = self.place.record.history
        output = result.output
        lines = [feedback.output(result.tail, has_failed=result.cause is not None)]
        lines += [f"feedback: {text}" for text in feedback.lines(output.feedback) if text not in result.tail]
        if not feedback.shows_text:
            lines += [f"{name}: {value:g}" for name, value in feedback.metrics(output.numbers).items()]
        if result.cause:
            lines.append(f"The trial failed after {wording.duration(result.seconds)}: {result.message}")
            return list(filter(None, lines))
        reference = history.best.runs[-1].curve if history.best.runs else []
        if output.curve:
            lines.append(digest.curve(output.curve, reference))
        if not history.task.trial and (unmet := requirements.unmet(output, job.baseline)):
            lines.append(f"A run like this would be discarded, by {unmet}.")
        lines.append(
            f"The trial took {wording.duration(result.seconds)}. All trials share one seed, which no run uses, so "
            "compare trials with each other: a small distance from the best's curve is only that seed's. "
            f"You have {TRIALS_IN_A_TURN - self.made} left in this turn."
        )
        return list(filter(None, lines))
