"""Show an agent the results of the past experiments that are most like its ideas, so that it can choose among them.

An outcome has only a description and a result, since models have been found to choose worse with explanations.
"""

from collections.abc import Sequence

from autoresearch.history import wording
from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.search.similar import Outcome, most_similar
from autoresearch.tools.tool import ToolError

MOST_IDEAS = 10
SHOWN = 4  # outcomes for each idea
LONGEST_IDEA = 1000


def look_up(text: str, outcomes: Sequence[Outcome]) -> str:
    """List the most similar outcomes for each idea in `text`, which has one per line. Ties go to later outcomes."""
    ideas = [idea for line in text.splitlines() if (idea := wording.one_line(line, LONGEST_IDEA))]
    if not 1 <= len(ideas) <= MOST_IDEAS:
        raise ToolError(f"Give from 1 to {MOST_IDEAS} ideas, one on each line. You gave {len(ideas)}.")
    sections = []
    for idea in ideas:
        lines = [_line(outcome) for outcome in most_similar(idea, outcomes, SHOWN)]
        sections.append("\n".join([f"Idea: {wording.one_line(idea)}", *(lines or ["Nothing like it is on record."])]))
    return "\n\n".join(sections)


def _line(outcome: Outcome) -> str:
    source = f" ({wording.one_line(outcome.source, 80)})" if outcome.source else ""
    return f"- {wording.one_line(outcome.description, 160)}: {wording.one_line(outcome.result, 100)}{source}"


def outcomes_of(history: History, where: str) -> list[Outcome]:
    """Return the outcomes of a session's experiments.

    The source of each is `where`, followed by the name under which the archive holds the details.
    """
    return [
        Outcome(experiment.description, _result(history, experiment), f"{where}, {history.tag}-{experiment.number}")
        for experiment in history.judged
        if _tells_of_an_idea(experiment)
    ]


def _tells_of_an_idea(experiment: Experiment) -> bool:
    """Return whether an experiment's result says something about an idea.

    A gate's refusal does not. The losing points of a sweep are left out too, since they would crowd out all else.
    """
    proposal = experiment.proposal
    if not proposal or not experiment.runs or proposal.is_undo or proposal.assignment.operator == "rollback":
        return False
    return proposal.assignment.sweeps is None or experiment.is_kept


def _result(history: History, experiment: Experiment) -> str:
    verdict = experiment.verdict
    assert verdict
    if (history.tag, experiment.number) in history.taken_back:
        return "kept, and later taken back"
    status = {"keep": "kept", "discard": "discarded", "crash": "crashed"}[verdict.status]
    if verdict.gain is None:
        return status
    return f"{status}, {history.task.metric} {wording.change(verdict.gain) if verdict.gain else 'unchanged'}"
