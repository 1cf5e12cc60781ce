"""Gradient-boosted trees, with scikit-learn's default settings."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import GradientBoostingRegressor

TREES = 100  # tune: 20..300
RATE = 0.1  # tune: 0.01..0.3
DEPTH = 3  # tune: 1..6
SMALLEST_LEAF = 1  # tune: 1..40
ROW_SHARE = 1.0  # tune: 0.3..1.0

Array = NDArray[np.float64]


def predict(rows: Array, targets: Array, new_rows: Array, seed: int) -> Array:
    model = GradientBoostingRegressor(
        n_estimators=TREES,
        learning_rate=RATE,
        max_depth=DEPTH,
        min_samples_leaf=SMALLEST_LEAF,
        subsample=ROW_SHARE,
        random_state=seed,
    )
    return np.asarray(model.fit(rows, targets).predict(new_rows))
