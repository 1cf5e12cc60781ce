"""Read the idea from the end of an agent's reply."""

import json
import re
from dataclasses import dataclass

from autoresearch.history.wording import one_line

END_OF_CODE = re.compile(r"\s*(```+|>{4,} ?REPLACE)\s*", re.I)
CODE = re.compile(r"(?ims)^ *<{4,} ?SEARCH.*?(?:^ *>{4,} ?REPLACE|\Z)|^ *(`{3,})(?!json)[^\n`]*\n.*?(?:^ *\1 *$|\Z)")
SEARCHED_CHARACTERS = 8000
LONGEST_WORDS = 2000


@dataclass(frozen=True)
class Idea:
    """What an agent says about its edit."""

    description: str
    hypothesis: str = ""
    category: str = ""
    sweep: object = None  # the request as the agent wrote it, not yet validated
    is_groundwork: bool = False


def without_code(reply: str) -> str:
    return CODE.sub("", reply).strip()[-LONGEST_WORDS:]


def read_idea(reply: str) -> Idea:
    """Read the idea from the reply's last JSON object with a `description`, `sweep` or `groundwork`.

    If there is none, use the last line as the description.
    """
    ending = reply[-SEARCHED_CHARACTERS:]
    for brace in reversed(list(re.finditer(r"\{\s*\"", ending))):
        try:
            fields, _ = json.JSONDecoder(strict=False).raw_decode(ending, brace.start())
        except (ValueError, RecursionError):
            continue
        if not fields.keys().isdisjoint(["description", "sweep", "groundwork"]):
            return Idea(
                description=one_line(str(fields.get("description") or "")),
                hypothesis=one_line(str(fields.get("hypothesis") or ""), 600),
                category=one_line(str(fields.get("category") or ""), 24).lower(),
                sweep=fields.get("sweep"),
                is_groundwork=str(fields.get("groundwork")).lower() == "true",
            )
    last_line = reply.rstrip().rpartition("\n")[2]
    if END_OF_CODE.fullmatch(last_line):
        return Idea("")
    return Idea(one_line(last_line))
