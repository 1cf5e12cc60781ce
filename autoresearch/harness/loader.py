"""Training rows, in the order that a seed gives."""

import numpy as np

from autoresearch.harness.dataset import Tokens, as_rows


class Loader:
    """Deals rows of `context + 1` tokens, and shuffles them anew for each pass over the data."""

    def __init__(self, tokens: Tokens, context: int, seed: int) -> None:
        self._rows = as_rows(tokens, context)
        self._shuffler = np.random.default_rng(seed)
        self._order = np.zeros(0, np.int64)  # the rows that are still to come in this pass

    @property
    def tokens_in_a_pass(self) -> int:
        return self._rows[:, 1:].size

    def take(self, count: int) -> Tokens:
        while len(self._order) < count:
            self._order = np.concatenate([self._order, self._shuffler.permutation(len(self._rows))])
        chosen = self._rows[self._order[:count]]
        self._order = self._order[count:]
        return chosen
