"""`doctor --speed`: measure the nanoGPT task's speed with a few short runs, back to back as in a night."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from statistics import fmean

from autoresearch.commands.check_evaluator import Finding, failure
from autoresearch.commands.standalone_jobs import StandaloneJobs
from autoresearch.lab.contention import leaves_a_core
from autoresearch.lab.devices import Device
from autoresearch.lab.job import Job, JobKind, Result
from autoresearch.lab.lab import Lab
from autoresearch.lab.prestart import NextRun
from autoresearch.process.priority import usable_cores

SHORT_SECONDS = 30  # long enough for the next runs to start beside it
RUNS = 4  # the first compiles, and the second starts the standbys
COUNTED_RUNS = 2
REFERENCE_TASK = "cuda"
BUDGET = re.compile(r"[\w-]+, (?P<seconds>[\d.]+) s,")  # at the start of the fingerprint's line


@dataclass(frozen=True)
class Pace:
    """The figures that decide how many tokens a night trains on."""

    tokens_per_second: float
    untimed_seconds: float  # of one run
    training_seconds: float

    @property
    def runs_an_hour(self) -> float:
        return 3600 / (self.training_seconds + self.untimed_seconds)

    @property
    def tokens_an_hour(self) -> float:
        return self.runs_an_hour * self.training_seconds * self.tokens_per_second

    def __str__(self) -> str:
        return (
            f"{self.tokens_per_second:,.0f} tokens/s, {self.untimed_seconds:.1f} untimed seconds in a run, "
            f"{self.runs_an_hour:.1f} runs an hour"
        )


UPSTREAM = Pace(tokens_per_second=1.67e6, untimed_seconds=26, training_seconds=300)


def beside_upstream(pace: Pace, is_the_reference_task: bool) -> str:
    published = f"karpathy/autoresearch publishes, for an H100: {UPSTREAM}, before its agent's time."
    if not is_the_reference_task:
        return f"{published} This machine's task is a smaller one, so they cannot be compared."
    return f"{published} This is {pace.tokens_an_hour / UPSTREAM.tokens_an_hour:.2f} times its tokens an hour."


async def measure_speed(jobs: StandaloneJobs, setup_line: str, overlap: bool | None) -> AsyncIterator[Finding]:
    budget = None if re.search("--(sec|tok)", jobs.task.run) else BUDGET.match(setup_line)  # flags beat the variable
    if budget:
        shortened = {"AUTORESEARCH_TRAIN_SECONDS": str(min(SHORT_SECONDS, float(budget["seconds"])))}
        jobs = replace(jobs, task=jobs.task.model_copy(update={"env": jobs.task.env | shortened}))
    job = Job(JobKind.RUN, jobs.tree, jobs.workspace.state / "speed.log", timeout=jobs.task.timeout)
    results: list[Result] = []
    async with jobs.executor() as executor:
        for note in await executor.try_the_cards([{}]):
            yield Finding("speed", "warning", note)
        executor.plan_for(next_run=lambda: NextRun(jobs.tree, job.seed))
        for number in range(1, RUNS + 1):
            jobs.observer.doing(f"Timing run {number} of {RUNS}")
            may_overlap = bool(results) and (any(map(_leaves_a_core, results)) if overlap is None else overlap)
            job = replace(job, may_start_the_next=may_overlap)
            results.append(await Lab(jobs.task).execute(job, Device(executor)))
            if results[-1].cause:
                yield failure(jobs, "speed", "A run failed", results[-1])
                return
    counted = results[-COUNTED_RUNS:]
    trained = fmean(result.output.numbers["training_seconds"] for result in counted)
    pace = Pace(
        fmean(result.output.numbers["tokens_per_second"] for result in counted),
        fmean(result.seconds for result in counted) - trained,
        float(budget["seconds"]) if budget else trained,
    )
    first = results[0].seconds - results[0].output.numbers["training_seconds"]
    yield Finding("speed", "ok", f"{pace}. The first run, with nothing done ahead, had {first:.1f} untimed seconds.")
    yield Finding("upstream", "ok", beside_upstream(pace, setup_line.startswith(f"{REFERENCE_TASK},")))
    if not job.may_start_the_next:
        cause = "no core is spare beside a run" if overlap is None else "program.md has `overlap: false`"
        yield Finding("speed", "warning", f"No run is set up ahead, because {cause}.")


def _leaves_a_core(result: Result) -> bool:
    return leaves_a_core(result.cpu_seconds / result.seconds, usable_cores())
