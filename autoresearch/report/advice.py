"""This module suggests what to write in program.md next, the most pressing first. Each rests on a figure."""

from collections.abc import Iterator

from autoresearch.history.cause import Cause
from autoresearch.history.wording import amount, count, one_line
from autoresearch.judge.claim import Claim
from autoresearch.report.findings import CAUSE_NAMES, Category, Change, Crashes
from autoresearch.report.sessions import Session
from autoresearch.search.categories import OTHER

REMEDIES = {
    CAUSE_NAMES[Cause.OUT_OF_MEMORY]: "State the device's memory, and how much of it the best uses",
    CAUSE_NAMES[Cause.TIMEOUT]: "Say how long a run may take, or raise `timeout`",
}
WAITS = {
    "agent": ("for the agent", "Under `agent`, name a faster model"),
    "gates": ("for builds and checks", "Make `build` and `check` quicker"),
    "limits": ("for a provider's limit", "Under `agent`, name a second agent to fall back on"),
}


def suggestions(
    session: Session | None,
    claim: Claim,
    changes: list[Change],
    near_misses: list[Change],
    categories: list[Category],
    crashes: list[Crashes],
    plateau: int | None,
) -> Iterator[str]:
    tried = sum(category.tried for category in categories)
    named = [category for category in categories if category.name != OTHER]
    yield from _of_the_claim(claim)
    if plateau:
        yield f"The last {plateau:,} experiments gained nothing. Ask for bolder, structural changes, and list a few."
    crashed = sum(group.count for group in crashes)
    if crashed >= max(2, tried / 10):
        remedy = REMEDIES.get(crashes[0].cause, "Add a quick `check` command, so that broken edits cost no run")
        yield f"{crashed:,} of {tried:,} experiments crashed (most often: {crashes[0].cause}). {remedy}."
    if not claim.is_refuted and claim.word != "unclear":
        yield from _of_the_gains([c for c in changes if c.gain > 0 and not c.suspicious and not c.withdrawn], named)
    near_misses = [miss for miss in near_misses if miss.gain > 0]
    promising = {change.category for change in [*near_misses, *changes]}
    barren = [
        category for category in named if category.name not in promising and category.tried - category.crashed >= 5
    ]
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
    for key, (cause, remedy) in WAITS.items():
        if session.seconds[key] > max(300, 0.15 * session.seconds["total"]):
            share = session.seconds[key] / session.seconds["total"]
            yield f"The device waited {cause} {share:.0%} of the time. {remedy}."


def _of_the_claim(claim: Claim) -> Iterator[str]:
    """These suggestions hold no figure of the check, since `--suggest` shows them to an agent."""
    if claim.doubts:
        numbers = ", ".join(dict.fromkeys(f"#{doubt.experiment}" for doubt in claim.doubts[:5]))
        yield f"Read the diff of {numbers} before you build on it. If it cheats, `undo` it, and tighten `check`."
    if claim.word == "failed":
        yield "The best failed on a new seed. Have `check` test more cases, so that such an edit is refused at once."
    elif claim.word == "worse" and claim.is_on_a_holdout:
        yield "The keeps suit the search's data and not the holdout. Have `run` score more data, or more varied data."
    elif claim.word in ("worse", "unclear"):
        yield "The check did not bear the keeps out. Measure more in each run, or set `rigor: strict`."


def _of_the_gains(gains: list[Change], categories: list[Category]) -> Iterator[str]:
    """A category is a guess from words, so it takes several keeps and most of the gain to point at one."""
    for category in categories if len(categories) > 1 else []:
        own = [change.gain for change in gains if change.category == category.name]
        if len(own) > 1 and (share := sum(own) / sum(change.gain for change in gains)) > 0.5:
            yield f"Ask for more in {category.name}: {share:.0%} of the gain came from its {count(len(own), 'keep')}."
            return
    if gains:
        yield f"Ask the agent to take the largest gain further: {_quoted(gains[0])}."


def _quoted(change: Change) -> str:
    return f'"{one_line(change.description, 50)}" (#{change.experiment})'
