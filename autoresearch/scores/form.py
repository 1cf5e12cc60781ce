"""Output that departs from the baseline's form so plainly that it cannot count."""

from collections.abc import Sequence

from autoresearch.history.values import Form, Tally
from autoresearch.scores.output import Output

UNLIKE = "unlike the baseline, "
FEWEST_TESTS = 0.9  # of the baseline's; a suite may have a few that go by the code's own names


def of_a_run(output: Output, usual: Sequence[Form]) -> str | None:
    """Return why a run is refused for its form, if it is. A second score would replace what the evaluator found."""
    for name in usual[0].printed if usual else []:
        if output.form.printed.get(name) and all(form.printed.get(name) == 0 for form in usual):
            return f"{UNLIKE}it printed `{name}`, which the runner measures itself"
        is_single = all(form.printed.get(name, 1) == 1 for form in usual)
        if is_single and output.has_two_values(name, counts_stderr=name in usual[0].on_stderr):
            return f"{UNLIKE}it printed `{name}` more than once, with different values. Leave that to the evaluator"
    return _newly_skipped(output.form.tally, usual)


def of_a_gate(output: Output, usual: Sequence[Form]) -> str | None:
    """Return why a gate is refused for its form. A test runner also exits with 0 if it skipped tests or was ended."""
    tally = output.form.tally
    passed = tally.passed if tally else 0
    expected = min((form.tally.passed if form.tally else 0 for form in usual), default=0)
    if skipped := _newly_skipped(tally, usual):
        return skipped
    if passed < FEWEST_TESTS * expected:
        return f"{UNLIKE}it passed {passed:,} tests and not {expected:,}"
    return None


def _newly_skipped(tally: Tally | None, usual: Sequence[Form]) -> str | None:
    counts = {form.tally.skipped if form.tally and form.tally.passed else None for form in usual}
    if not tally or len(counts) != 1 or (expected := counts.pop()) is None or tally.skipped <= expected:
        return None
    return f"{UNLIKE}it skipped {tally.skipped:,} of its tests and not {expected:,}"
