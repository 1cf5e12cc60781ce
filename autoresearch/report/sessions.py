"""This module works out the figures that only a journal has: the checked gain, the noise, the time and the cost."""

from dataclasses import dataclass

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.turns import RUNNER, USER
from autoresearch.judge.claim import Word, claim_of
from autoresearch.judge.closing import CheckedGain, LongerCheck, longer_checks
from autoresearch.judge.estimator import estimator_for
from autoresearch.search.likeness import share_of_novel
from autoresearch.search.memory import standing


@dataclass(frozen=True)
class ProgramVersion:
    """This sums up the experiments that were proposed under one version of program.md."""

    name: str
    tried: int
    kept: int
    gain: float


@dataclass(frozen=True)
class Hypothesis:
    """A hypothesis is a statement that experiments tested, with where it stands."""

    text: str
    standing: str
    experiments: list[int]


@dataclass(frozen=True)
class Session:
    """These are one session's figures, as `report --json` prints them."""

    tag: str
    stopped: str | None
    experiments: int
    kept: int
    search_gain: float | None
    known_gain: float  # the part of that which came from the patches under `try_first`
    discovered_gain: float  # the rest
    claim: Word
    checked: CheckedGain | None
    longer_checks: list[LongerCheck]
    noise: float | None  # between seeds
    matched_noise: float | None  # between runs that share their seed, which is what a verdict meets
    drift: float  # what the same code gained by the machine alone, on the node that moved most
    turns: int
    tokens: int
    cost: float | None  # of the turns whose cost is known
    turns_of_unknown_cost: int
    seconds: dict[str, float]
    tool_calls: dict[str, int]
    notebook: str
    system: str
    versions: list[ProgramVersion]
    hypotheses: list[Hypothesis]
    generative_taste: float | None  # the share of proposals unlike any earlier one
    evaluative_taste: float | None  # the search's own gain less the checked one


def describe_session(history: History) -> Session:
    turns = [turn for turn in history.turns.values() if turn.agent not in (USER, RUNNER)]
    unknown = sum(turn.is_unpriced for turn in turns)
    estimator = estimator_for(history)
    noise = estimator.noise
    search_gain = gain_in_search(history)
    known_gain = gain_from_patches(history)
    claim = claim_of(history)
    checked = claim.checked
    overrated_by = None
    if checked and search_gain is not None:
        overrated_by = search_gain - checked.gain
    return Session(
        tag=history.tag,
        stopped=history.stop.reason if history.stop else None,
        experiments=history.tried,
        kept=len(history.kept),
        search_gain=search_gain,
        known_gain=known_gain,
        discovered_gain=round((search_gain or 0.0) - known_gain, 12),
        claim=claim.word,
        checked=checked,
        longer_checks=longer_checks(history),
        noise=estimator.noise_between_seeds if noise.freedom else None,
        matched_noise=noise.deviation if noise.freedom else None,
        drift=history.largest_drift,
        turns=len(turns),
        tokens=sum(t.usage.input_tokens + t.usage.cached_tokens + t.usage.output_tokens for t in turns),
        cost=None if unknown and all(turn.usage.cost is None for turn in turns) else history.cost,
        turns_of_unknown_cost=unknown,
        seconds=_time_spent(history),
        tool_calls=dict(history.tool_calls),
        notebook=history.notebook or "",
        system=history.launch.system,
        versions=_versions(history),
        hypotheses=_hypotheses(history, noise.deviation),
        generative_taste=share_of_novel(e.proposal.edit for e in history.experiments if e.proposal),
        evaluative_taste=overrated_by,
    )


def gain_in_search(history: History) -> float | None:
    """Sum the gains of the keeps, since the rows' scores may be from different seeds, machines or times."""
    return history.best.height if history.kept else None


def gain_from_patches(history: History) -> float:
    patches = [keep for keep in history.kept if keep.assignment.patch]
    return sum(keep.gain for keep in patches if (history.tag, keep.number) not in history.taken_back)


def _versions(history: History) -> list[ProgramVersion]:
    groups: dict[str, list[Experiment]] = {}
    for experiment in history.judged:
        if not experiment.proposal:
            continue
        name = history.turns[experiment.proposal.turn].began.program
        if name:
            groups.setdefault(name, []).append(experiment)
    return [
        ProgramVersion(name, len(tried), sum(e.is_kept for e in tried), sum(e.gain for e in tried if e.is_kept))
        for name, tried in groups.items()
    ]


def _hypotheses(history: History, noise: float) -> list[Hypothesis]:
    """List the hypotheses that were tested, where the strategy asks for them."""
    tests: dict[str, list[Experiment]] = {}
    for experiment in history.judged:
        assigned = experiment.assignment.terms.hypothesis
        if experiment.proposal and assigned is not None:
            tests.setdefault(assigned or experiment.proposal.hypothesis, []).append(experiment)
    return [
        Hypothesis(text, standing(_decisive(tried), noise), [e.number for e in tried])
        for text, tried in tests.items()
        if text
    ]


def _decisive(tried: list[Experiment]) -> Experiment:
    """Pick the last test of a hypothesis or, if that was a sweep, its best point."""
    first = tried[-1].assignment.sweeps
    if first is None:
        return tried[-1]
    points = [experiment for experiment in tried if first in (experiment.number, experiment.assignment.sweeps)]
    return max(points, key=lambda point: (point.is_kept, point.score is not None, point.gain))


def _time_spent(history: History) -> dict[str, float]:
    """A run's time is split where it prints `training_seconds` and `eval_seconds`, as prepare.py does."""
    runs = [run for experiment in history.experiments for run in experiment.runs if not run.reused] + history.checks
    in_runs = sum(run.seconds for run in runs)
    split = [run for run in runs if "training_seconds" in run.metrics]
    training = sum(run.metrics["training_seconds"] for run in split)
    evaluation = sum(run.metrics.get("eval_seconds", 0) for run in split)
    in_split = sum(run.seconds for run in split)
    workers = history.launch.workers
    not_in_runs = sum(history.idle_seconds.values()) + sum(history.lent_seconds.values())
    spent = {
        "training": training,
        "startup": max(0.0, in_split - training - evaluation),
        "evaluation": evaluation,
        "running": in_runs - in_split,
        "trials": history.lent_seconds["trial"],
        "shell": history.lent_seconds["shell"],
        "agent": history.idle_seconds["agent"],
        "gates": history.idle_seconds["gates"],
        "limits": history.idle_seconds["limit"],
        "other": max(0.0, workers * history.elapsed - in_runs - not_in_runs),
    }
    return {"total": history.elapsed} | {use: seconds / workers for use, seconds in spent.items()}
