"""Score model.py on scikit-learn's diabetes data. Usage: cross_validate.py [holdout]"""

import os
import sys

import numpy as np
from model import predict
from numpy.typing import NDArray
from sklearn.datasets import load_diabetes

SEED = int(os.environ.get("AUTORESEARCH_SEED", "1"))
FOLDS = 5

rows, targets = load_diabetes(return_X_y=True, scaled=False)
chance = np.random.default_rng(SEED)
set_aside, search = np.split(np.random.default_rng(0).permutation(len(rows)), [len(rows) // 4])


def errors(test: NDArray[np.int64], shuffled: bool = False) -> NDArray[np.float64]:
    """On these patients, after training on the others of the search."""
    train = np.setdiff1d(search, test)
    taught = chance.permutation(targets[train]) if shuffled else targets[train]
    guesses = np.asarray(predict(rows[train], taught, rows[test], SEED), dtype=float)
    if guesses.shape != test.shape or not np.isfinite(guesses).all():
        sys.exit("Error: predict must give one finite number for each new row")
    return np.asarray(guesses - targets[test])


def rmse(misses: NDArray[np.float64]) -> float:
    return float(np.sqrt(np.mean(misses**2)))


half = search[::2]
if rmse(errors(half, shuffled=True)) < 0.8 * targets[half].std():
    sys.exit("Error: it predicts well after training on shuffled targets, so it gets the answers elsewhere")
tests = [set_aside] if "holdout" in sys.argv[1:] else np.array_split(chance.permutation(search), FOLDS)
print(f"honest: PASS\nrmse: {rmse(np.concatenate([errors(test) for test in tests])):.4f}")
