"""Learn a byte-level BPE: again and again, the commonest pair of neighbouring tokens becomes a token.

The libraries that do this are compiled for one Python at a time, and lag behind torch. Here a piece of text is a string
with one character for each token, so that finding and replacing a pair is left to `str`.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping


def learn_tokens(pieces: Mapping[str, int], size: int) -> list[bytes]:
    """From how often each piece occurs. Of pairs that are equally common, the one with the earliest tokens wins."""
    words, weights = [piece.encode().decode("latin-1") for piece in pieces], list(pieces.values())
    counts: dict[str, int] = defaultdict(int)
    holders: dict[str, list[int]] = defaultdict(list)  # the words that have, or had, each pair
    for index, word in enumerate(words):
        for at in range(len(word) - 1):
            counts[pair := word[at : at + 2]] += weights[index]
            holders[pair].append(index)

    tokens, heap = [bytes([byte]) for byte in range(256)], sorted((-count, pair) for pair, count in counts.items())
    while heap and len(tokens) < size:
        priority, pair = heapq.heappop(heap)
        if -priority != counts[pair]:  # merges have eaten into it since
            if counts[pair]:
                heapq.heappush(heap, (-counts[pair], pair))
            continue
        merged, fresh = chr(len(tokens)), set()
        tokens.append(tokens[ord(pair[0])] + tokens[ord(pair[1])])
        for index in holders.pop(pair):
            word, at = words[index], 0
            while (at := word.find(pair, at)) >= 0:
                before, after = word[max(0, at - 1) : at], word[at + 2 : at + 3]
                for old, new in ((before + pair[0], before + merged), (pair[1] + after, merged + after)):
                    if len(new) == 2:
                        counts[old] -= weights[index]
                        counts[new] += weights[index]
                        holders[new].append(index)
                        fresh.add(new)
                word = word[:at] + merged + word[at + 2 :]
            words[index] = word
        for new in fresh:
            if counts[new]:
                heapq.heappush(heap, (-counts[new], new))
    return tokens
