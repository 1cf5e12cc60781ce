"""The tool `trial`: a short run of the edit as it stands. It adds no row to the results and gets no verdict.

Two scores can be compared only if they come from the same seed. But on the seed of the best's own runs, an agent could
try variants until one is lucky on the very seed that will judge it. So trials have a seed of their own, and the best
runs the same trial once for comparison. That also works when `trial` in program.md is a shorter command, with scores of
its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import BaseModel

from autoresearch.agents import digest
from autoresearch.history import wording
from autoresearch.history.cause import Cause
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Run, gain
from autoresearch.judge import relative_bounds
from autoresearch.judge.pruner import LostRunPruner
from autoresearch.lab import gates
from autoresearch.lab.devices import Device, LostError
from autoresearch.lab.job import Job, JobKind, Result, run_timeout
from autoresearch.lab.lab import Lab
from autoresearch.process.threads import in_thread
from autoresearch.record import drafts
from autoresearch.scores import requirements
from autoresearch.scores.output import Output
from autoresearch.tools.tool import ToolError, Workplace

SHORT_RUN = 30.0  # seconds
TRIAL_SEED = 500  # unused by the search and the closing check, so that no verdict rests on luck that a trial found
TRIALS_IN_A_TURN = 4
SHARE = 0.2  # the share of the devices' time that trials may take
FREE_SECONDS = 120.0  # trials may take this long even if it exceeds their share

References = dict[tuple[str, str, int], Result]  # the best's own trials, by commit, node and the drifts noticed so far


class NoArguments(BaseModel):
    """The edit is in the files."""


def may_have_trials(history: History) -> bool:
    """Return whether the task has a `trial` command, or runs that are short enough to serve as trials.

    Without that command, the answer is only known once the baseline has run.
    """
    seconds = [run.seconds for run in history.baseline.runs if not run.fault]
    return bool(history.task.trial) or min(seconds, default=0.0) < SHORT_RUN


@dataclass
class Trial:
    """The tool that runs the edit like any other job: in a fresh copy, on a device that the scheduler lends."""

    place: Workplace
    references: References  # shared by the whole session
    made: int = 0

    name: ClassVar[str] = "trial"
    arguments: ClassVar[type[BaseModel]] = NoArguments
    description: ClassVar[str] = (
        "Run the files as they are now, briefly, on the real device, and get the output, with any score and "
        "curve beside the best's. Use it to catch a crash, or to see speed and memory. It gives no verdict. "
        f"You have {TRIALS_IN_A_TURN} in a turn; each delays a run."
    )

    async def call(self, arguments: NoArguments) -> str:
        record = self.place.record
        history = record.history
        self._check_the_budget()
        tree, restored = await in_thread(self._snapshot)
        async with self.place.device() as device:
            self._check_the_budget()  # a whole run may have passed
            self.made += 1
            log = record.journal.trial_log(self.place.turn, self.made)
            job = Job(JobKind.TRIAL, tree, log, TRIAL_SEED + history.began.seed_offset, run_timeout(history))
            job = replace(job, tag=history.tag, experiment=f"trial{self.place.turn}")
            if not history.task.trial:
                job = job.held_to(history)
            best = history.best
            try:
                result = await Lab(history.task).execute(job, device, LostRunPruner())
                reference = await self._reference(job, result, best, device)
            except LostError as error:
                raise ToolError(f"The device failed, through no fault of your edit: {error}") from error
        lines = self._describe(job, result, best, reference)
        if restored:
            lines.append(f"These may not be changed, and were put back first: {', '.join(restored[:10])}")
        if result.cause:
            raise ToolError("\n".join(lines))
        return "\n".join(lines)

    async def _reference(self, job: Job, result: Result, best: Experiment, device: Device) -> Result | None:
        """Return the best's result in the same trial, running it unless it is cached.

        Return None if the edit's trial failed or gave no figure to compare.
        """
        if result.cause or not (result.output.numbers or result.output.curve):
            return None
        record = self.place.record
        key = (best.commit, device.node, len(record.history.drifts))
        if key in self.references:
            return self.references[key]
        if await in_thread(record.git.differences, best.commit, job.commit):
            of_the_best = replace(job, commit=best.commit, log=job.log.with_stem(f"{job.log.stem}-best"))
            result = await Lab(record.history.task).execute(of_the_best, device, LostRunPruner())
        self.references[key] = result
        return result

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

    def _describe(self, job: Job, result: Result, best: Experiment, reference: Result | None) -> list[str]:
        feedback = self.place.feedback
        output = result.output
        lines = [feedback.output(result.tail, has_failed=result.cause is not None)]
        said = [text for text in feedback.lines(output.feedback) if text not in result.tail]
        lines += [f"feedback: {text}" for text in said]
        if result.cause:
            if not feedback.shows_text:
                lines += [f"{name}: {value:g}" for name, value in feedback.metrics(output.numbers).items()]
            error = feedback.error(result.message, result.cause)
            lines.append(f"The trial failed after {wording.duration(result.seconds)}: {error}")
            return list(filter(None, lines))
        if reference and reference.cause:
            lines.append(f"The best so far, #{best.number}, fails this trial, so there is nothing to compare with.")
            reference = None
        elif reference:
            lines.append(f"This is set beside the same trial of the best so far, #{best.number}, on the same seed.")
        lines += _scores(output, reference.output if reference else None)
        figures = digest.measurements(_as_a_run(result), feedback, _as_a_run(reference) if reference else None)
        lines.append(f"The trial {figures}.")
        if not output.task.trial and output.task.metric not in output.numbers:
            error = feedback.error(output.why_no_number(output.task.metric), Cause.NO_SCORE)
            lines.append(f"A run like this would be a crash: {error}.")
        elif not output.task.trial and (unmet := requirements.unmet(output) or self._excess(result)):
            lines.append(f"A run like this would be discarded, by {feedback.error(unmet, Cause.REQUIRE)}.")
        lines.append(f"Verdicts rest on other seeds. You have {TRIALS_IN_A_TURN - self.made} trials left in this turn.")
        return list(filter(None, lines))

    def _excess(self, result: Result) -> str | None:
        history = self.place.record.history
        run = Run(experiment=0, seed=TRIAL_SEED, score=result.score, metrics=result.output.numbers)
        return relative_bounds.first_clear(history.task, [run], history.current_runs(history.baseline))


def _scores(output: Output, reference: Output | None) -> Iterator[str]:
    """Yield a line for each objective that the trial printed, however much output followed it."""
    theirs = reference.quantities if reference else {}
    for name, direction in output.task.objectives.items():
        if not (own := output.quantities.get(name)):
            continue
        other = theirs[name].to(own.unit) if name in theirs else None
        if not other or other.unit != own.unit:
            yield f"Its {name} is {own}."
        elif ahead := gain(direction, other.value, own.value):
            yield f"Its {name} is {own}, which is {wording.change(ahead)} than the best's {other}."
        else:
            yield f"Its {name} is {own}, the same as the best's."


def _as_a_run(result: Result) -> Run:
    """Return a trial's figures other than its scores as a `Run`, so that `digest` can compare them as in a prompt."""
    output = result.output
    metrics = {name: value for name, value in output.numbers.items() if name not in output.task.objectives}
    return Run(experiment=0, seed=TRIAL_SEED, seconds=result.seconds, metrics=metrics, curve=output.curve)
