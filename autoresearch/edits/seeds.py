"""Edits that change nothing but a random seed. Whatever such an edit gains is luck."""

import re

from autoresearch.edits.source import Source

# A name that ends in `seed`, or one of the usual ways to make a generator.
NAME = r"(?:(?<![A-Za-z])(?i:seed)|(?<=[a-z])Seed|random_state|default_rng|RandomState|PRNGKey|random\.key|Random"
NAME += r"|srand|seed_everything|seed_all|seed_from_u64|NewSource|mt19937(?:_64)?(?: +\w+)?)(?!\w)"
INTEGER = r"(?:0[xX][\da-fA-F_]+|\d[\d_]*)[uUlL]*(?![\w.])"
# As in `SEED = 1`, `"seed": 1`, `seed: int = 1`, `seed(1)` and `add_argument("--seed", type=int, default=1)`.
BETWEEN = r"""["']?(?:\s*(?::\s*\w+\s*)?[=:({]\s*|[ \t]+|,[^()]*?default\s*=\s*)"""
SEEDING = re.compile(rf"({NAME}{BETWEEN}){INTEGER}")
SEEDING_STATEMENT = re.compile(rf"(?m)^[ \t]*[\w.:]*?{NAME}\((?:{INTEGER}|\w*(?i:seed))\);?[ \t]*\n?")


def changes_only_seeds(path: str, old: str, new: str) -> bool:
    if _seedings(old) == _seedings(new):
        return False
    return _unseeded(path, old) == _unseeded(path, new)


def _seedings(text: str) -> list[str]:
    if not re.search("(?i)seed|rand|rng|NewSource|mt19937", text):
        return []
    return [match[0] for pattern in (SEEDING, SEEDING_STATEMENT) for match in pattern.finditer(text)]


def _unseeded(path: str, text: str) -> list[str]:
    """Its words, without the seeds and without the imports that a new call of `seed` brings along."""
    code = SEEDING.sub(r"\g<1>0", SEEDING_STATEMENT.sub("", Source(path, text).code))
    return Source(path, re.sub(r"(?m)^import (?:random|numpy as np)$", "", code)).words
