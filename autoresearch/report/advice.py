"""What to write in program.md next, each from a figure of the report. The most pressing comes first."""

from collections.abc import Iterator

from autoresearch.history.cause import Cause
from autoresearch.history.wording import amount, count, one_line
from autoresearch.report.findings import CAUSE_NAMES, Category, Change, Crashes
from autoresearch.report.sessions import Session
from autoresearch.search.categories import OTHER

REMEDIES = {
    CAUSE_NAMES[Cause.OUT_OF_MEMORY]: "State the device's memory, and how much of it the best uses",
    CAUSE_NAMES[Cause.TIMEOUT]: "Say how long a run may take, or raise `timeout`",
}


def suggestions(
    session: Session | None,
    changes: list[Change],
    near_misses: list[Change],
    categories: list[Category],
    crashes: list[Crashes],
    plateau: int | None,
) -> Iterator[str]:
    tried = sum(category.tried for category in categories)
    named = [category for category in categories if category.name != OTHER]
    if plateau:
        yield f"The last {plateau:,} experiments gained nothing. Ask for bolder, structural changes, and list a few."
    crashed = sum(group.count for group in crashes)
    if crashed >= max(2, tried / 10):
        remedy = REMEDIES.get(crashes[0].cause, "Add a quick `check` command, so that broken edits cost no run")
        yield f"{crashed:,} of {tried:,} experiments crashed (most often: {crashes[0].cause}). {remedy}."
    if len(named) > 1 and named[0].gain > 0:
        best = named[0]
        share = best.gain / sum(category.gain for category in categories if category.gain > 0)
        yield f"Ask for more in {best.name}: {share:.0%} of the gain came from its {count(best.tried, 'experiment')}."
    elif changes and changes[0].gain > 0:
        yield f"Ask to take the largest gain further: {_quoted(changes[0])}."
    barren = [category for category in named if not category.kept and category.tried >= 5]
    if barren:
        listed = ", ".join(f"{category.name} (0 kept of {category.tried:,})" for category in barren[:3])
        yield f"Say what has not worked, or rule it out: {listed}."
    if len(near_misses) > 1:
        yield f"Ask for two near misses in one edit: {_quoted(near_misses[0])} with {_quoted(near_misses[1])}."
    if not session:
        return
    close_calls = sum(change.certainty == "close call" for change in changes)
    if session.matched_noise and close_calls >= 3:
        yield (
            f"{close_calls} keeps were close calls. Ask for steps that can move the score by "
            f"{amount(3 * session.matched_noise)}, three times the noise, or set `rigor: strict`."
        )
    for key, remedy in (("agent", "a faster model"), ("limits", "a second agent to fall back on")):
        if session.seconds[key] > max(300, 0.15 * session.seconds["total"]):
            share = session.seconds[key] / session.seconds["total"]
            yield f"The device waited for the agent {share:.0%} of the time. Under `agent`, name {remedy}."


def _quoted(change: Change) -> str:
    return f'"{one_line(change.description, 50)}" (#{change.experiment})'
