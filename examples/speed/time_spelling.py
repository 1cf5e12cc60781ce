"""Time spelling.py, and check its answers. Usage: time_spelling.py [holdout]"""

import os
import random
import sys
from time import perf_counter

AWKWARD = ["", "a", "ab", "ba", "aaa", "abc", "Abc", "é", "a b", "a" * 70, "a" * 69 + "b"]


def draw(chance: random.Random, is_holdout: bool) -> tuple[list[str], list[str]]:
    consonants, vowels, longest = ("бвдклмнрστφ", "аеиоαω", 5) if is_holdout else ("bdklmnprst", "aeiou", 4)
    syllables = [consonant + vowel for consonant in consonants for vowel in vowels]
    words = list(dict.fromkeys("".join(chance.choices(syllables, k=2 + n % (longest - 1))) for n in range(600)))
    typed = []
    for word in words[:30]:
        for _ in range(chance.randint(0, 3)):  # an insertion, a deletion or a substitution
            place = chance.randint(0, len(word))
            word = word[:place] + chance.choice(["", *vowels]) + word[place + chance.randint(0, 1) :]
        typed.append(word)
    return typed, chance.sample(words, len(words))


def is_within(a: str, b: str, edits: int) -> bool:
    if not a or not b or not edits:
        return a == b or (not (a and b) and len(a + b) <= edits)
    if a[0] == b[0]:
        return is_within(a[1:], b[1:], edits)
    return any(is_within(a[i:], b[j:], edits - 1) for i, j in ((1, 1), (1, 0), (0, 1)))


def expected(typed: list[str], dictionary: list[str]) -> list[list[str]]:
    def nearest(word: str) -> list[str]:
        close = sorted(entry for entry in dictionary if is_within(word, entry, 2))
        return sorted(close, key=lambda entry: not is_within(word, entry, 1) or -(word == entry))[:3]

    return [nearest(word) for word in typed]


def main() -> None:
    typed, dictionary = draw(random.Random(os.environ.get("AUTORESEARCH_SEED", "1")), "holdout" in sys.argv[1:])
    cases = [(typed, dictionary), (AWKWARD, AWKWARD), (["word"], []), ([], ["word"])]
    wanted = [expected(*case) for case in cases]
    from spelling import suggest

    began = perf_counter()
    answers = [suggest(list(words), list(known)) for words, known in cases]
    seconds = perf_counter() - began
    for (words, _), got, right in zip(cases, answers, wanted, strict=True):
        if got != right:
            wrong = next((triple for triple in zip(words, got, right, strict=False) if triple[1] != triple[2]), None)
            sys.exit("Error: for {!r} it gave {}, not {}".format(*wrong or (words, got, right)))
    print(f"correct: PASS\nmilliseconds: {1000 * seconds:.3f}")


if __name__ == "__main__":
    main()
