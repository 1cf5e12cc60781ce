"""The name under which a journal stores a version of program.md."""

import hashlib

from autoresearch.history.values import Threshold
from autoresearch.search.strategy import Curriculum, Diversity, Scope, Simplicity, Strategy

# Spelt out, so that a class can be renamed, or its fields reordered, and stored names still match.
SPELLINGS: dict[type, tuple[str, str]] = {
    Strategy: ("Strategy", "scope hypotheses diversity simplicity curriculum categories"),
    Scope: ("Scope", "categories constants regions memory_gb params_m"),
    Diversity: ("Diversity", "streak categories span"),
    Simplicity: ("Simplicity", "large_gain lines"),
    Curriculum: ("Curriculum", "explore refine move_on_under categories thresholds"),
    Threshold: ("Threshold", "amount in_noise"),
}


def version_name(prose: str, strategy: Strategy) -> str:
    return hashlib.sha256(f"{prose}{_spell(strategy)}".encode(errors="replace")).hexdigest()[:7]


def _spell(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if type(value) not in SPELLINGS:
        return repr(value)
    name, keys = SPELLINGS[type(value)]
    return f"{name}({', '.join(f'{key}={_spell(getattr(value, key))}' for key in keys.split())})"
