"""The constraints of an assignment that only a run can settle: ceilings, thresholds and simplicity."""

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Verdict
from autoresearch.history.wording import amount

NEGLIGIBLE_LINES = 0.5


def fault(experiment: Experiment) -> Verdict | None:
    for run in experiment.runs:
        if run.fault:
            return Verdict(status=run.fault, reason=run.error, cause=run.cause, score=run.score, tail=run.tail)
        for name, most in (experiment.assignment.terms.ceilings or {}).items():
            if run.figures.get(name, most + 1) > most:
                found = f"{run.figures[name]:.4g}" if name in run.figures else "not printed"
                return Verdict(
                    status="discard", reason=f"scope: {name} is {found}, and the cap is {most:g}", score=run.score
                )
    return None


def is_no_worse(experiment: Experiment, gain: float, noise: float, history: History) -> bool:
    """Return whether the experiment is built on the best and scores within the noise of the highest keep.

    Comparing it only with the last keep would let small losses pile up.
    """
    if experiment.parent != history.best.number:
        return False
    peak = max(kept.height for kept in [history.baseline, *history.kept] if kept.height is not None)
    return (history.best.height or 0.0) + gain >= peak - noise


def simpler(experiment: Experiment) -> str | None:
    lines = _added_lines(experiment)
    if not experiment.assignment.terms.large_gain or lines > -NEGLIGIBLE_LINES:
        return None
    return f"kept for being {-lines:.1f} lines shorter"


def too_small(experiment: Experiment, gain: float, noise: float) -> str | None:
    terms = experiment.assignment.terms
    lines = _added_lines(experiment)
    if terms.min_gain and gain < (least := terms.min_gain.given(noise)):
        return f"under this phase's threshold, {amount(least)}"
    if terms.large_gain and terms.large_gain_lines and lines >= NEGLIGIBLE_LINES:
        price = terms.large_gain.given(noise) * min(1, lines / terms.large_gain_lines)
        if gain < price:
            return f"it adds {round(lines, 1):g} lines, so it must gain at least {amount(price)}"
    return None


def _added_lines(experiment: Experiment) -> float:
    return experiment.proposal.edit.lines if experiment.proposal else 0.0
