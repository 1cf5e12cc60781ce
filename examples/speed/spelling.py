"""Did you mean: the words of a dictionary that are nearest to what was typed."""

FURTHEST = 2
MOST = 3


def distance(a: str, b: str) -> int:
    """The fewest insertions, deletions and substitutions that turn one into the other."""
    table = [[i + j if i == 0 or j == 0 else 0 for j in range(len(b) + 1)] for i in range(len(a) + 1)]
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            change = 0 if a[i - 1] == b[j - 1] else 1
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + change)
    return table[-1][-1]


def suggest(typed: list[str], dictionary: list[str]) -> list[list[str]]:
    """For each typed word, up to three words within two edits: the nearest first, and ties in alphabetical order."""
    answers = []
    for word in typed:
        ranked = sorted((distance(word, entry), entry) for entry in dictionary)
        answers.append([entry for edits, entry in ranked if edits <= FURTHEST][:MOST])
    return answers
