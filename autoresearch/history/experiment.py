"""An experiment, with its runs and its verdict, and the readings that those runs give."""

from dataclasses import dataclass, field
from typing import NamedTuple

from autoresearch.history.cause import without_output
from autoresearch.history.values import Assignment, Proposal, Review, Run, UserRequest, Verdict
from autoresearch.history.wording import rounded_like


class Reading(NamedTuple):
    """The score of one successful run of the search, with when and where it was measured."""

    position: int  # among the session's runs, from 1; the model of drift uses this as its time
    experiment: int
    seed: int
    node: str
    fingerprint: str
    score: float

    @property
    def place(self) -> tuple[str, str]:
        """The node and the fingerprint. Scores are compared only if they share both."""
        return self.node, self.fingerprint


@dataclass(eq=False)
class Experiment:
    """A numbered commit, with its runs and, once it is judged, its verdict."""

    number: int
    commit: str
    parent: int | None = None
    proposal: Proposal | None = None  # the baseline has none
    runs: list[Run] = field(default_factory=list)  # of the search; the closing check's are kept apart
    readings: list[Reading] = field(default_factory=list)  # of those runs that have no fault
    refusal: Verdict | None = None  # by a gate, before it was opened
    is_speculative: bool = False  # it was opened on a would-be keep, during the review of that
    review: Review | None = None
    verdict: Verdict | None = None
    fingerprint: str = ""  # under which it was judged
    rival: "Experiment | None" = field(default=None, repr=False)  # the best that it was judged against
    judged_at: int = 0  # the position of the last run before its verdict
    branch_commit: str | None = None
    left_alone: list[str] = field(default_factory=list)
    height: float | None = None  # its gain over the baseline, summed along the keeps; None if it cannot be built on
    holds_undone: bool = False  # its code has a change that the user took back
    has_children: bool = False
    swept: list["Experiment"] = field(default_factory=list, repr=False)  # those of the sweep that followed it

    @property
    def score(self) -> float | None:
        """The mean score in the verdict, rounded to as many digits as the task printed."""
        if not self.verdict or self.verdict.score is None:
            return None
        return rounded_like(self.verdict.score, [run.score for run in self.runs if run.score is not None])

    @property
    def gain(self) -> float:
        if not self.verdict or not self.verdict.gain:
            return 0.0
        return self.verdict.gain

    def latest_runs(self, most: int) -> list[Run]:
        """Return up to `most` of the latest successful runs, all with the node and the fingerprint of the last one."""
        runs = [run for run in self.runs if not run.fault][-most:]
        return [run for run in runs if (run.node, run.fingerprint) == (runs[-1].node, runs[-1].fingerprint)]

    def reason(self, shows_text: bool) -> str:
        """Return the reason for the verdict.

        Unless `shows_text` is set, it quotes no command's output, since that could repeat a hidden file.
        """
        verdict = self.verdict
        assert verdict
        if shows_text:
            return verdict.reason
        if verdict.cause and verdict.gate:
            gate, _, message = verdict.reason.partition(": ")
            return f"{gate}: {without_output(message, verdict.cause)}"
        for run in self.runs:
            if run.cause and run.error in verdict.reason:
                return without_output(run.error, run.cause)
        return verdict.reason

    @property
    def is_kept(self) -> bool:
        return self.verdict is not None and self.verdict.status == "keep"

    @property
    def is_settled(self) -> bool:
        """Whether the verdict is about the edit, not about one turn's constraints or a session that ended early."""
        verdict = self.verdict
        if not verdict or not verdict.is_final:
            return False
        return verdict.gain is not None or bool(verdict.gate) or any(run.fault for run in self.runs)

    @property
    def assignment(self) -> Assignment:
        return self.proposal.assignment if self.proposal else Assignment(parent=0)

    @property
    def wish(self) -> UserRequest | None:
        return self.proposal.wish if self.proposal else None

    @property
    def description(self) -> str:
        return self.proposal.description if self.proposal else "baseline"

    @property
    def was_carried(self) -> bool:
        return self.proposal is not None and self.proposal.assignment.parent != self.parent

    @property
    def is_a_dead_end(self) -> bool:
        """Whether the search can forget this experiment.

        It can if the experiment was not kept, is not a parent nor meant to be one, and settles no question that may
        come up again.
        """
        assignment = self.assignment
        has_settled = assignment.terms.hypothesis or assignment.operator == "ablate"
        return not (self.is_kept or self.has_children or assignment.is_pinned or has_settled)
