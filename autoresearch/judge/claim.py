"""Decides what a session has shown. Every report, page, notice, pull request and memory states this same claim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from autoresearch.history.fold import History
from autoresearch.history.values import Run
from autoresearch.judge.closing import Check, CheckedGain

Word = Literal["held", "repeats", "unclear", "worse", "failed", "unchecked", "none"]


@dataclass(frozen=True)
class Doubt:
    """A reason to suspect that a keep's gain is fake."""

    experiment: int
    reason: str


@dataclass(frozen=True)
class Claim:
    """The conclusion about a session's gain, with the closing check's result and any doubts."""

    word: Word
    checked: CheckedGain | None = None
    doubts: list[Doubt] = field(default_factory=list)
    failure: str = ""  # what happened, if it failed
    is_on_a_holdout: bool = False

    @property
    def is_a_gain(self) -> bool:
        return self.word in ("held", "repeats")

    @property
    def is_refuted(self) -> bool:
        return self.word in ("worse", "failed")

    @property
    def finding(self) -> str:
        """The claim as a sentence. It holds no score, so that an agent may read it too."""
        where = "the holdout" if self.is_on_a_holdout else "new seeds"
        return {
            "held": f"The gain held on {where}",
            "repeats": "The gain repeats exactly, but nothing was checked on new data",
            "unclear": f"The gain is unclear on {where}, and may be luck",
            "worse": f"The change is worse than the baseline on {where}",
            "failed": f"The change failed its check on {where}",
            "unchecked": "The gain is unchecked",
            "none": "No change was kept",
        }[self.word]


def claim_of(history: History, is_sealed: bool = False) -> Claim:
    """Return what the session has shown. `is_sealed` leaves the closing check out, as an agent may still be at work."""
    if not history.standing_keeps:
        return Claim("none")
    claim = Claim("unchecked") if is_sealed else claim_of_a_check(Check.of(history))
    return replace(claim, doubts=list(_doubts(history)))


def claim_of_a_check(check: Check) -> Claim:
    if check.failure:  # the seeds on which it worked would flatter it
        return Claim("failed", failure=check.failure, is_on_a_holdout=check.is_on_a_holdout)
    checked = check.gain if check.is_complete else None
    word: Word
    if not checked:
        word = "unchecked"
    elif checked.low > 0:
        word = "held" if check.is_on_a_holdout or check.varies else "repeats"
    else:
        word = "worse" if checked.high < 0 else "unclear"
    return Claim(word, checked, is_on_a_holdout=check.is_on_a_holdout)


def should_be_withdrawn(history: History) -> bool:
    """Return whether to go back to the baseline, because the closing check refutes the best or leans against it."""
    # The baseline holds a change that the user undid.
    if history.withdrawn or any(tag != history.tag for tag, _ in history.undone):
        return False
    claim = claim_of(history)
    if claim.is_refuted:
        return True
    has_other_merit = history.task.also or any(keep.assignment.terms.large_gain for keep in history.standing_keeps)
    return claim.checked is not None and claim.checked.gain < 0 and not has_other_merit


def _doubts(history: History) -> Iterator[Doubt]:
    for keep in history.standing_keeps:
        assert keep.verdict
        reasons = keep.verdict.doubts or ["it is far beyond any gain so far"] * keep.verdict.suspicious
        yield from (Doubt(keep.number, reason) for reason in [*reasons, *_failed_seeds(keep.runs)])


def _failed_seeds(runs: Sequence[Run]) -> list[str]:
    """Return a doubt, as a list of at most one, if a run of the keep failed later in the search."""
    return [f"a later run of it failed, with seed {run.seed}" for run in runs if run.fault][:1]
