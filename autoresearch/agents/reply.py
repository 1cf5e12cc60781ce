"""Read the idea from the end of an agent's reply."""

import json
import re
from dataclasses import dataclass

from autoresearch.history.wording import one_line

END_OF_CODE = re.compile(r"\s*(```+|>{4,} ?REPLACE)\s*")
SEARCHED_CHARACTERS = 8000


@dataclass(frozen=True)
class Idea:
    description: str
    hypothesis: str = ""
    category: str = ""


def read_idea(reply: str) -> Idea:
    """The last JSON object with a description, or else the last line."""
    ending = reply[-SEARCHED_CHARACTERS:]
    for brace in reversed(list(re.finditer(r"\{\s*\"", ending))):
        try:
            fields, _ = json.JSONDecoder(strict=False).raw_decode(ending, brace.start())
        except (ValueError, RecursionError):
            continue
        if "description" in fields:
            description, hypothesis, category = (str(fields.get(key) or "") for key in Idea.__annotations__)
            return Idea(one_line(description), one_line(hypothesis, 600), one_line(category, 24).lower())
    last_line = reply.rstrip().rpartition("\n")[2]
    return Idea("" if END_OF_CODE.fullmatch(last_line) else one_line(last_line))
