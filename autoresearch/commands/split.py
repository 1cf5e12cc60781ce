"""`split`: each kept change on a branch of its own from the user's last commit, measured alone."""

import re
from dataclasses import dataclass, field, replace
from statistics import fmean

from autoresearch.commands import resume
from autoresearch.commands.standalone_jobs import StandaloneJobs
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.history import wording
from autoresearch.history.fold import History
from autoresearch.history.values import Form, Run, RunRequest
from autoresearch.judge.claim import Claim, claim_of, claim_of_a_check
from autoresearch.judge.closing import PAIRS, Check
from autoresearch.judge.estimator import estimator_for
from autoresearch.judge.rows import Rows
from autoresearch.judge.rules import CHEAP_RUN
from autoresearch.judge.tradeoffs import Objectives
from autoresearch.lab.devices import Device
from autoresearch.lab.job import Job, JobKind, Result, allowance, run_timeout
from autoresearch.lab.lab import Lab
from autoresearch.lab.machine import describe_machine
from autoresearch.record import groups
from autoresearch.record.drafts import collisions, rebase
from autoresearch.record.groups import Group
from autoresearch.record.observer import Observer
from autoresearch.record.record import CHECK_SEEDS
from autoresearch.record.trees_in_memory import TreesInMemory
from autoresearch.record.uncommitted import CommittedBase
from autoresearch.record.workspace import Workspace
from autoresearch.report import pull_request
from autoresearch.report.pull_request import Part
from autoresearch.session.start import set_up

BRANCHES = "autoresearch-split"
CHEAP_PAIRS = 8


async def split_session(
    workspace: Workspace, tag: str | None, pairs: int | None, with_uncommitted: bool, observer: Observer
) -> tuple[History, list[Part]]:
    history = _session(workspace, tag)
    resume.check_commits(workspace, history)
    base = CommittedBase(history.baseline.commit, [])
    if not with_uncommitted:
        base = CommittedBase.under(workspace.git, history.baseline.commit)
    trees = TreesInMemory(
        workspace.git, history.baseline.commit, [base.commit, *(keep.commit for keep in history.kept)]
    )
    found = groups.by_their_lines(trees, history)
    if not found:
        raise SetupError(f"Every keep of session {history.tag} was taken back, so there is nothing to split.")
    if base.left_out:
        observer.note(
            f"The branches leave out your uncommitted edits to {', '.join(base.left_out)}, and the runs have them."
        )
    pairs = pairs or _pairs_for(history)
    runs = pairs * (len(found) + 1)
    observer.note(
        f"Session {history.tag}: {wording.count(len(history.kept), 'keep')} in {wording.count(len(found), 'group')}. "
        f"Measuring takes {runs} runs, about {wording.duration(runs * history.run_seconds)}."
    )
    await set_up(workspace, history.task, history, observer)
    async with StandaloneJobs(workspace, history.task, history.baseline.commit).executor() as executor:
        splitter = Splitter(workspace, history, Device(executor), observer, trees, found)
        executor.plan_for(code_in_use=lambda: [history.baseline.commit, *map(splitter.tree_of, splitter.groups)])
        await splitter.join_what_fails_alone()
        await splitter.measure(pairs)
    return history, [splitter.publish(group, base) for group in splitter.groups]


def _pairs_for(history: History) -> int:
    estimator = estimator_for(history)
    if estimator.noise.freedom and not estimator.noise_between_seeds:  # the score never varies
        return 1
    return CHEAP_PAIRS if history.run_seconds <= CHEAP_RUN else PAIRS


def _session(workspace: Workspace, tag: str | None) -> History:
    history = workspace.session(tag) if tag else workspace.latest_with_a_keep()
    if not history or not history.kept:
        who = f"Session {tag} has kept no" if tag else "No session here has kept a"
        raise SetupError(f"{who} change, so there is nothing to split. `autoresearch run` starts one.")
    return history


@dataclass
class Splitter:
    """Measures the groups of keeps. Their runs stay out of the journal, since that code was no experiment."""

    workspace: Workspace
    history: History
    device: Device
    observer: Observer
    trees: TreesInMemory
    groups: list[Group]
    _written: dict[str, str] = field(default_factory=dict)
    _baseline: list[Run] = field(default_factory=list)
    _runs: dict[Group, list[Run]] = field(default_factory=dict)  # seed by seed, as the baseline's
    _faults: dict[Group, str] = field(default_factory=dict)
    _check_timeout: float | None = None
    _check_forms: list[Form] = field(default_factory=list)
    _first_runs: dict[str, Result] = field(default_factory=dict)  # by tree; they count as the first round's

    def tree_of(self, group: Group) -> str:
        if group.tree not in self._written:
            self._written[group.tree] = self.trees.written(group.tree)
        return self._written[group.tree]

    async def join_what_fails_alone(self) -> None:
        """A group that fails by itself takes in the fewest others with which it works."""
        if self.history.task.check:
            check = await self._of_the_baseline(JobKind.CHECK)
            self._check_timeout = allowance(check.seconds)
            self._check_forms = [check.output.form]
        for group in list(self.groups):
            if group not in self.groups or not (fault := await self._fault([group])):
                continue
            needed = [other for other in self.groups if other is not group]
            if not needed or await self._fault([group, *needed]):
                self._faults[group] = fault
                continue
            for other in reversed(needed.copy()):
                fewer = [each for each in needed if each is not other]
                if fewer and not await self._fault([group, *fewer]):
                    needed = fewer
            whole = groups.joined(self.trees, self.history, [group, *needed])
            rest = [other for other in self.groups if other is not group and other not in needed]
            self.groups = sorted([*rest, whole], key=lambda each: each.keeps[0].number)

    async def _fault(self, together: list[Group]) -> str | None:
        group = groups.joined(self.trees, self.history, together) if together[1:] else together[0]
        self.observer.doing(f"Trying {pull_request.numbers(group.keeps)} alone")
        if self.history.task.check and (check := await self._execute(JobKind.CHECK, self.tree_of(group))).cause:
            return f"`check` fails: {check.message}"
        run = self._first_runs[self.tree_of(group)] = await self._execute(
            JobKind.RUN, self.tree_of(group), self._first_seed
        )
        return f"`run` fails: {run.message}" if run.cause else None

    @property
    def _first_seed(self) -> int:
        return self.history.began.first_check_seed + CHECK_SEEDS // 2

    async def measure(self, pairs: int) -> None:
        """Each round runs them all on one new seed, with the baseline at another place among them."""
        for number in range(pairs):
            seed = self._first_seed + number
            order: list[Group | None] = [group for group in self.groups if group not in self._faults]
            order.insert((len(order) + number % 2) // 2, None)
            self.observer.doing(f"Measuring, round {number + 1} of {pairs}")
            for group in order[:: -1 if number % 4 > 1 else 1]:
                if not group:
                    self._baseline.append(_as_a_run(await self._of_the_baseline(JobKind.RUN, seed), seed))
                    continue
                tree = self.tree_of(group)
                result = self._first_runs.pop(tree, None) or await self._execute(JobKind.RUN, tree, seed)
                if result.cause:
                    self._faults[group] = f"a run fails: {result.message}"
                else:
                    self._runs.setdefault(group, []).append(_as_a_run(result, seed))

    async def _of_the_baseline(self, kind: JobKind, seed: int = 1) -> Result:
        result = await self._execute(kind, self.history.baseline.commit, seed)
        if result.has_crashed or (kind.is_scored and self.history.task.metric not in result.output.numbers):
            raise AutoresearchError(f"{result.tail}\n\nThe baseline now fails `{kind}`: {result.message}".strip())
        return replace(result, cause=None)  # it is not held to the bounds that it sets

    async def _execute(self, kind: JobKind, tree: str, seed: int = 1) -> Result:
        history = self.history
        timeout = self._check_timeout if kind is JobKind.CHECK else run_timeout(history)
        job = Job(kind, tree, self.workspace.state / "split.log", seed + history.began.seed_offset, timeout)
        job = replace(job, tag=history.tag, experiment="split")
        job = replace(job, forms=self._check_forms) if kind is JobKind.CHECK else job.held_to(history)
        return await Lab(history.task).execute(job, self.device)

    def publish(self, group: Group, base: CommittedBase) -> Part:
        """Make the group's branch, and write its description."""
        history = self.history
        standing = history.standing_keeps
        keeps = [keep for keep in group.keeps if keep in standing] or group.keeps
        title = wording.one_line(pull_request.unlinked(max(keeps, key=lambda keep: keep.gain).description), 72)
        slug = "-".join([str(keeps[0].number), *re.findall(r"[a-z0-9]+", title.lower())])[:40].rstrip("-")
        file = self.workspace.state / "split" / history.tag / f"{slug}.md"
        part = Part([keep.number for keep in keeps], title, "", str(file), Claim("failed"))
        part = self._with_its_claim(part, group)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(pull_request.description(part, history, base.left_out, describe_machine()), "utf-8")
        trees = self.trees
        if collisions(trees, history.baseline.commit, group.tree, base.commit):
            return part
        steps = [
            (
                rebase(trees, history.baseline.commit, step, base.commit),
                pull_request.commit_message(keep, part, history),
            )
            for keep, step in zip(keeps, groups.steps(trees, history, group, keeps), strict=True)
        ]
        commit = trees.committed(base.commit, steps)
        return replace(part, branch=self._branch(f"{BRANCHES}/{history.tag}/{slug}", base.commit, commit))

    def _with_its_claim(self, part: Part, group: Group) -> Part:
        history = self.history
        doubts = [doubt for doubt in claim_of(history).doubts if doubt.experiment in part.experiments]
        if fault := self._faults.get(group):
            return replace(part, claim=Claim("failed", doubts=doubts, failure=fault))
        runs = self._runs[group]
        check = Check(history, self._baseline, runs, least_pairs=1)
        claim = replace(claim_of_a_check(check), doubts=doubts)
        others = Objectives(history).clear_gains(runs, self._baseline)
        has_other_merit = not claim.is_refuted and bool(others) and min(others.values()) > 0
        is_earned = (claim.is_a_gain or has_other_merit) and pull_request.session_stands_behind_its_parts(history)
        rows = Rows(history).changes(runs, self._baseline)
        before, after = map(fmean, zip(*check.counted_pairs, strict=True))
        return replace(part, claim=claim, earned=is_earned, baseline=before, score=after, also=others, suite=rows)

    def _branch(self, name: str, base: str, commit: str) -> str:
        """No branch is ever moved, since the user may have worked on it."""
        git = self.workspace.git
        for branch in (name, *(f"{name}-{number}" for number in range(2, 1000))):
            present = git.resolve(f"refs/heads/{branch}")
            if not present:
                git("update-ref", f"refs/heads/{branch}", commit, "")
            if not present or (git.is_ancestor(base, present) and not git.differences(present, commit)):
                break
        return branch


def _as_a_run(result: Result, seed: int) -> Run:
    return result.as_a_run(RunRequest(experiment=0, seed=seed, purpose="check"))
