"""Find the past experiments that resemble an idea, by the words of their descriptions."""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

# BM25's usual constants: how soon a longer description's matches count for less.
SATURATION = 1.2
LENGTH_SHARE = 0.75
# Two descriptions with a pair of words in common, as in "matrix LR", are closer than two with the same words apart.
PAIR_WEIGHT = 0.5
# A number or a word such as "up" only ranks the outcomes that share a subject with the idea. Alone it is no match.
DETAIL_WEIGHT = 0.25

WORD = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?[kmx]?\b|\d+(?:\.\d+)?|[^\W\d_]+\d*")
CAMEL_HUMP = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z])")  # it leaves RoPE, ReLU and SwiGLU whole
FILLER = re.compile(
    "a|about|after|all|also|an|and|are|as|at|be|been|before|but|by|can|could|each|for|from|has|have|if|in|instead|into"
    "|is|it|its|may|might|of|on|one|or|our|over|s|should|since|so|than|that|the|their|them|then|there|these|they|this"
    "|to|too|was|we|when|where|which|while|will|with|would|change|changed|make|new|set|tried|try|use|using"
)
DETAIL = re.compile(r"\d.*|add|double|down|halve|less|more|no|not|only|remove|up|without")
# The field's several names for one thing.
SAME = {
    "learning rate": "lr",
    "weight decay": "wd",
    "value embedding": "ve",
    "rotary": "rope",
    "cooldown": "warmdown",
    "warm down": "warmdown",
    "warm up": "warmup",
    "soft cap": "softcap",
    "n gram": "ngram",
    "optimizer": "optimiser",
    "initialization|initialisation|initialize|initialise": "init",
    "increase|raise|higher|larger|bigger": "up",
    "decrease|reduce|lower|smaller": "down",
}
ANY_NAME = re.compile("|".join(rf"\b({names})\b" for names in SAME))
ONE_NAME = list(SAME.values())


@dataclass(frozen=True)
class Outcome:
    """What was tried, what came of it, and where that can be read."""

    description: str
    result: str
    source: str = ""


def most_similar(idea: str, outcomes: Sequence[Outcome], count: int) -> list[Outcome]:
    """Return at most `count` outcomes, the closest to the idea first. Ties go to the later outcome.

    An outcome that shares only filler words, numbers or a direction with the idea is left out.
    """
    wanted = _terms(idea)
    described = [_terms(outcome.description) for outcome in outcomes]
    shared = [wanted & terms for terms in described]
    holders = Counter(term for terms in shared for term in terms)
    if not holders or count <= 0:
        return []
    worth = {term: _weight(term) * math.log(1 + (len(outcomes) - n + 0.5) / (n + 0.5)) for term, n in holders.items()}
    telling = {term for term in holders if _weight(term) == 1}
    usual_length = sum(map(len, described)) / len(described)

    def closeness(index: int) -> float:
        length = 1 - LENGTH_SHARE + LENGTH_SHARE * len(described[index]) / usual_length
        # An exact sum, so that the order in which a set gives its terms cannot break a tie.
        return math.fsum(worth[term] for term in shared[index]) / (1 + SATURATION * length)

    related = [index for index, terms in enumerate(shared) if terms & telling]
    related.sort(key=lambda index: (closeness(index), index), reverse=True)
    return [outcomes[index] for index in related[:count]]


@functools.lru_cache(maxsize=2**14)  # every idea of a night is compared with the same descriptions
def _terms(text: str) -> frozenset[str]:
    """Return the words of a text, and its pairs of neighbouring words.

    They are normalised, so that MATRIX_LR and "matrix learning rates" give the same terms.
    """
    found = WORD.findall(CAMEL_HUMP.sub(" ", text).casefold())
    plain = " ".join(_singular(word) for word in found if not FILLER.fullmatch(word))
    words = ANY_NAME.sub(lambda match: ONE_NAME[(match.lastindex or 1) - 1], plain).split()
    return frozenset(words + [f"{first} {second}" for first, second in itertools.pairwise(words)])


def _singular(word: str) -> str:
    return word[:-1] if len(word) > 2 and word.endswith("s") and not word.endswith("ss") else word


def _weight(term: str) -> float:
    words = term.split()
    if any(DETAIL.fullmatch(word) for word in words):
        return DETAIL_WEIGHT
    return 1 if len(words) == 1 else PAIR_WEIGHT
