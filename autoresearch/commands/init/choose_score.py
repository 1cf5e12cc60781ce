"""Settle which of the numbers that a command printed is its score, and ask where that is open."""

import shlex

from autoresearch.commands.init.dialogue import Dialogue
from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.values import WALL_SECONDS
from autoresearch.program import values
from autoresearch.program.settings import read_direction
from autoresearch.scores.find_pattern import ways_to_read
from autoresearch.scores.output import Output


def choose_the_score(user: Dialogue, name: str | None, output: Output | None) -> dict[str, str]:
    """Return the key `metric`, and a `pattern` if the output needs one."""
    if not output:
        return {"metric": name or user.ask("metric", "What is the score's name?", str)}
    if output.task.pattern or (name and output.task.is_a_suite):
        return {"metric": name or "score"}
    name = name or _ask_metric(user, output)
    if name in output.numbers or name == WALL_SECONDS or "*" in name:
        return {"metric": name}
    if fields := [field for field in output.numbers if field.endswith(f".{name}")]:  # of nested JSON
        return _one_of(user, name, "metric", {field: f"{output.numbers[field]:g}" for field in fields})
    ways = {way.pattern: f"{way.found.text}, in: {way.found.line}" for way in ways_to_read(name, output.text)}
    return {"metric": name} | (_one_of(user, name, "pattern", ways) if ways else {})


def _ask_metric(user: Dialogue, output: Output) -> str:
    numbers = output.numbers
    if output.task.metric in numbers:  # a `score_file` that holds only the number
        return "score"
    if not numbers:
        user.say("\n".join(output.text.splitlines()[-25:]))
        advice = (
            "The command printed no named number on a line of its own. Give --metric with the word that stands beside "
            f"the score, or --metric {WALL_SECONDS} to time the command."
        )
        if not user.can_answer:
            raise SetupError(advice)
        return str(
            user.ask("metric", f"Which word stands beside the score ({WALL_SECONDS} times the command)?", str.strip)
        )
    user.say("The command printed:", *(f"{n:3}. {name}: {numbers[name]:g}" for n, name in enumerate(numbers, 1)))
    names = {str(n): name for n, name in enumerate(numbers, 1)} | {name.lower(): name for name in numbers}
    listed = values.one_of(names | {WALL_SECONDS: WALL_SECONDS}, numbers)

    def read(answer: str) -> str:
        is_elsewhere = answer.strip().lower() not in names and ways_to_read(answer, output.text)
        return answer.strip() if is_elsewhere else str(listed(answer))

    return str(user.ask("metric", "Which is the score?", read, next(iter(numbers)) if len(numbers) == 1 else ""))


def _one_of(user: Dialogue, name: str, key: str, choices: dict[str, str]) -> dict[str, str]:
    """Have the user choose a value for the key. `choices` maps each value to what it would read."""
    if len(choices) == 1:
        return {key: next(iter(choices))}
    user.say(f"`{name}` appears with several numbers:")
    for number, (value, reading) in enumerate(choices.items(), 1):
        user.say(f"{number:3}. {wording.one_line(reading, 150)}", f"     --{key} {shlex.quote(value)}")
    if not user.can_answer:
        raise SetupError(
            f"Choose one with its --{key}, or give --metric more of its name. "
            "If they are rows of a table, a name such as --metric 'test_*' scores them together."
        )
    numbered = {str(number): value for number, value in enumerate(choices, 1)}
    return {key: user.ask(key, "Which is the score?", values.one_of(numbered))}


def ask_direction(user: Dialogue, metric: str) -> str:
    return str(user.ask("direction", f"Minimize or maximize {metric}?", read_direction))
