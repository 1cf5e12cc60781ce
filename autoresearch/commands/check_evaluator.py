"""Test the evaluator before the night: does it score, how steadily, how fast, and does it score the right files?"""

import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import median
from typing import Literal

from autoresearch.commands.standalone_jobs import StandaloneJobs
from autoresearch.edits.languages import LEXERS, suffix_of
from autoresearch.history import wording
from autoresearch.history.events import FIRST_CHECK_SEED
from autoresearch.history.values import INSTRUCTIONS, RunRequest, gain
from autoresearch.judge.closing import PAIRS
from autoresearch.judge.noise import Noise
from autoresearch.judge.rules import CHEAP_RUN
from autoresearch.lab import instructions
from autoresearch.lab.job import JobKind, Result, allowance
from autoresearch.process.secrets import redact
from autoresearch.program.baseline_hints import advise, on_denials
from autoresearch.program.settings import Settings
from autoresearch.record.git import Entry
from autoresearch.scores import requirements
from autoresearch.scores.quantity import is_a_time

SEED = "AUTORESEARCH_SEED"
SLOW_SECONDS = 30  # a longer run is repeated only on request
NIGHT_SECONDS = 8 * 3600
TURN_SECONDS = 60
USUALLY = 0.84  # standard errors above a threshold, to pass it four times in five
CLEARLY = 5  # times the noise, which rests on few runs here
IGNORED = "as if the evaluator ignores what is there"
FEW_FILES = 4
BREAKING_SECONDS = 60
PROSE = (".txt", ".md", ".j2", ".prompt")
RUBBISH = b")]} This file was broken on purpose.\n"


@dataclass(frozen=True)
class Finding:
    """One line of what `doctor` and `init` report."""

    subject: str
    state: Literal["ok", "warning", "failed"]
    text: str


async def try_evaluator(
    jobs: StandaloneJobs, settings: Settings, first: Result | None = None, full: bool = False
) -> AsyncIterator[Finding]:
    """Test the evaluator, and yield each finding. `first` is a run with seed 1, if one has been made."""
    async with jobs.executor() as executor:
        async for finding in _findings(replace(jobs, shared=executor), settings, first, full):
            yield finding


async def _findings(
    jobs: StandaloneJobs, settings: Settings, first: Result | None, full: bool
) -> AsyncIterator[Finding]:
    task = jobs.task
    if not first:
        jobs.observer.doing(f"Trying the evaluator: {task.run}")
        first = await jobs.attempt()
    if first.cause:
        yield failure(jobs, "score", "It could not be scored", first)
        return
    yield Finding("score", "ok", _as_read(first))
    if advice := on_denials(jobs.workspace, task, redact(f"{first.output.text}\n{first.tail}")):
        yield Finding("confinement", "warning", advice)
    jobs = replace(jobs, first=first.as_a_run(RunRequest(experiment=0, seed=1)))
    test = EvaluatorTest(jobs, settings, [first], is_thorough=full or first.seconds < SLOW_SECONDS)
    for step in (test.gates, test.noise, test.pace, test.breakage, test.holdout):
        async for finding in step():
            yield finding
            if finding.state == "failed":  # so no step goes on after its own failure
                return


def _as_read(run: Result) -> str:
    output = run.output
    text = f"{output.task.metric} is {wording.score(run.score)} {output.unit}".strip()
    if output.task.is_a_suite:
        rows = [f"{name} is {quantity}" for name, quantity in output.row_quantities.items()]
        listed = "; ".join(rows[:3]) + ("; and so on" if rows[3:] else "")
        return f"{output.task.metric} names {wording.count(len(rows), 'row')}, which together count as 1: {listed}"
    if output.task.metric == INSTRUCTIONS and not output.form.printed[INSTRUCTIONS]:
        return f"{output.task.metric} is {run.score:,.0f}, as {instructions.counter()} counts them"
    if found := output.found:
        which = f"the last of {found.matches} such lines" if found.matches > 1 else "the line"
        text += f", from {which}: {wording.one_line(redact(found.line), 160)}"
    return text


def failure(jobs: StandaloneJobs, subject: str, what: str, attempt: Result) -> Finding:
    fix = advise(jobs.workspace, jobs.task, attempt)
    return Finding(subject, "failed", f"{what}: {attempt.message}.\n{fix}\n\n{attempt.tail}".rstrip())


@dataclass
class EvaluatorTest:
    """The steps that follow a first score. Each yields its findings."""

    jobs: StandaloneJobs
    settings: Settings
    runs: list[Result]  # with seeds 1, 2 and 3, and with 1 again
    is_thorough: bool
    gate_seconds: float = 0.0

    @property
    def scores(self) -> list[float]:
        return [run.score for run in self.runs]

    async def gates(self) -> AsyncIterator[Finding]:
        for gate in (JobKind.CHECK, JobKind.SCREEN):
            if command := gate.command(self.jobs.task):
                self.jobs.observer.doing(f"Trying `{gate}`: {command}")
                attempt = await self.jobs.attempt(gate)
                self.gate_seconds += attempt.seconds
                if attempt.cause:
                    advice = on_denials(self.jobs.workspace, self.jobs.task, attempt.tail) or ""
                    text = (
                        f"it fails already, so it would refuse every edit: {attempt.message}\n{advice}\n{attempt.tail}"
                    )
                    yield Finding(gate, "failed", text.strip())
                yield Finding(gate, "ok", f"it passes, in {wording.duration(attempt.seconds)}")

    async def noise(self) -> AsyncIterator[Finding]:
        if not self.is_thorough:
            yield Finding("noise", "warning", "not measured, since runs are long. `doctor --full` makes the repeats.")
            return
        for seed in (2, 3, 1):
            self.jobs.observer.doing(f"Measuring the noise, with seed {seed}")
            attempt = await self.jobs.attempt(seed=seed, timeout=self._timeout)
            if attempt.cause:
                yield failure(self.jobs, "noise", f"It scored once, and then failed with seed {seed}", attempt)
            self.runs.append(attempt)
        yield self._smallest_gain()
        yield self._seed()

    def _smallest_gain(self) -> Finding:
        judge = self.settings.judge
        noise = self._deviation
        size = abs(self.scores[0])
        if not noise:
            return Finding("noise", "ok", f"none: all {len(self.scores)} runs gave the same score")
        # A gain has to survive its first run, and then be enough over all of them.
        is_cheap = median(run.seconds for run in self.runs) <= CHEAP_RUN
        thresholds = judge.rule.free if is_cheap else judge.rule.costly
        runs = judge.reruns or thresholds.most_runs
        errors = max(thresholds.clear_loss + USUALLY, (thresholds.enough + USUALLY) / math.sqrt(runs))
        smallest = max(judge.min_gain, errors * math.sqrt(2) * noise)
        text = f"{wording.amount(noise)} over {len(self.scores)} runs, so a night can find gains of about "
        text += f"{wording.amount(smallest)}{f' ({smallest / size:.1%})' if size else ''} or more"
        if self._is_timed and smallest > size / 20 and self.jobs.task.metric != INSTRUCTIONS:
            text += f". On a shared machine, `--metric {INSTRUCTIONS} --direction minimize` finds smaller ones"
            return Finding("noise", "warning", f"{text}, if each run does the same work. Or measure more in each run.")
        if smallest > size / 10:
            return Finding("noise", "warning", f"{text}. To find smaller ones, measure more in each run.")
        return Finding("noise", "ok", text)

    def _seed(self) -> Finding:
        jobs = self.jobs
        if len(set(self.scores)) == 1:
            text = f"{SEED} has no effect. A gain will repeat exactly, but it may suit only these very inputs"
            if jobs.task.holdout:
                return Finding("seed", "ok", f"{text}, until the holdout checks it")
            return Finding("seed", "ok", f"{text}. Seed anything random with it, or name a `holdout`.")
        if self.scores[0] == self.scores[-1]:
            return Finding("seed", "ok", f"{SEED} is used: the same seed gives the same score, and others do not")
        is_passed = jobs.task.has_referee or SEED in jobs.task.run
        if is_passed or jobs.workspace.git.attempt("grep", "-l", SEED, jobs.tree, "--", ":!*.md"):
            return Finding("seed", "ok", f"the code reads {SEED}. Two runs on one seed still differ, as timings do")
        text = f"the score varies with one seed, and no tracked file names {SEED}. Seed anything random with it."
        return Finding("seed", "ok" if self._is_timed else "warning", text)

    async def pace(self) -> AsyncIterator[Finding]:
        limits = self.settings.limits(datetime.now())
        run = median(run.seconds for run in self.runs)
        ends = [end for end in (limits.seconds, limits.until and limits.until - time.time()) if end]
        night = min(ends, default=NIGHT_SECONDS)
        search = max(0, night - (self.settings.judge.rule.baseline_runs + 2 * PAIRS) * run)
        most = int(search / run)
        in_turn = int(search / (run + self.gate_seconds + TURN_SECONDS))
        text = (
            f"a run takes {wording.duration(run)}, so at most {most:,} experiments fit in {wording.duration(night)}; "
            f"{in_turn:,} if each waits a minute for the agent"
        )
        yield Finding("pace", "ok" if most >= 10 else "warning", text)

    async def breakage(self) -> AsyncIterator[Finding]:
        """An evaluator that reads the checkout, an installed package or a stale build would score nothing all night."""
        jobs = self.jobs
        files = jobs.workspace.git.entries(jobs.tree, jobs.workspace.editable(jobs.task))
        names = ", ".join(file.path for file in files[:3]) + (" and the rest" if files[3:] else "")
        if doubt := await self._doubt(files, RUBBISH):
            # Rubbish is still a prompt, and a score of zero may have no further to fall.
            is_unsure = not self.scores[0] or all(file.path.endswith(PROSE) for file in files)
            yield Finding("breakage", "warning" if is_unsure else "failed", f"with rubbish in {names}, {doubt}")
            return
        doubts = []
        if self.is_thorough and (doubt := await self._doubt(files, b"")):  # an import alone does not notice this
            doubts.append(f"with nothing in {names}, {doubt}")
        if self.is_thorough and len(files) > 1:
            doubts += await self._unmeasured(files)
        yield Finding(
            "breakage", "warning" if doubts else "ok", "\n".join(doubts) or f"breaking {names} spoils the run"
        )

    async def _unmeasured(self, files: list[Entry]) -> list[str]:
        """Each source file is broken alone, for as long as there is time. The rarest language goes first."""
        sources = files if len(files) <= FEW_FILES else [file for file in files if suffix_of(file.path) in LEXERS]
        languages = Counter(suffix_of(file.path) for file in sources)
        deadline = time.monotonic() + BREAKING_SECONDS
        found = {}
        tried = 0
        for file in sorted(sources, key=lambda file: languages[suffix_of(file.path)]):
            if tried >= FEW_FILES and time.monotonic() > deadline:
                break
            tried += 1
            if doubt := await self._doubt([file], RUBBISH):
                found[file.path] = doubt
        doubts = [f"with rubbish in {path} alone, {doubt}" for path, doubt in found.items() if IGNORED not in doubt]
        if unused := [path for path, doubt in found.items() if IGNORED in doubt]:
            listed = ", ".join(unused[:20]) + (" and more" if unused[20:] else "")
            doubts.append(f"with rubbish in {listed} alone, the score is the same. So `run` does not measure that.")
        if tried < len(sources):
            doubts.append(
                f"{len(sources) - tried:,} of the {len(sources):,} files were not broken alone, to save time."
            )
        return doubts

    async def _doubt(self, files: list[Entry], content: bytes) -> str | None:
        """Break these files, and return what is wrong with the evaluator's response, if anything."""
        git = self.jobs.workspace.git
        task = self.jobs.task
        blob = git.store(content)
        broken = replace(self.jobs, tree=git.tree_with(self.jobs.tree, [replace(file, blob=blob) for file in files]))
        broken.observer.doing("Breaking the editable files in a scratch copy")
        attempt = await broken.attempt(timeout=self._timeout)
        if attempt.cause:
            return None
        change = gain(task.direction, self.scores[0], attempt.score)
        outcome = wording.score(attempt.score)
        is_repeatable = self.is_thorough and self.scores[0] == self.scores[-1]
        noise = 0 if is_repeatable else self._deviation or abs(self.scores[0]) / 100
        if abs(change) <= CLEARLY * noise:
            return (
                f"{task.metric} is still {outcome}, {IGNORED}. "
                "It must use the files in its own folder: no absolute path, installed copy or old build."
            )
        if change > 0 and not (task.check and (await broken.attempt(JobKind.CHECK, timeout=self._timeout)).cause):
            return f"{task.metric} improves to {outcome}, and nothing refuses that. Give it a `check` of correctness."
        return None

    async def holdout(self) -> AsyncIterator[Finding]:
        if self.jobs.task.holdout and self.is_thorough:
            self.jobs.observer.doing("Trying the holdout")
            attempt = await self.jobs.attempt(JobKind.HOLDOUT, FIRST_CHECK_SEED, self._timeout)
            if attempt.cause:
                yield failure(self.jobs, "holdout", "The closing check would fail", attempt)
            text = f"{self.jobs.task.metric} is {wording.score(attempt.score)}"
            if names := requirements.unprinted(attempt.output):
                text += f", but it never prints {', '.join(names)}, so `require` cannot check that there"
            yield Finding("holdout", "warning" if names else "ok", text)

    @property
    def _is_timed(self) -> bool:
        return is_a_time(self.jobs.task.metric, self.runs[0].output.unit_of_the_figures)

    @property
    def _deviation(self) -> float:
        return Noise.within(self.scores[:3] if self.scores[0] == self.scores[-1] else self.scores).deviation

    @property
    def _timeout(self) -> float:
        return allowance(self.runs[0].seconds)
