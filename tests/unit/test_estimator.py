"""One estimate of a gain, for verdicts, the closing check and the report."""

import pytest

from autoresearch.history.values import Run
from autoresearch.judge.estimator import PairedEstimator
from autoresearch.judge.noise import Noise

NOISE = Noise(squares=0.02, freedom=2)  # a deviation of 0.1


def runs(*scores, **fields):
    return [Run(experiment=0, seed=seed, score=score, **fields) for seed, score in enumerate(scores, 1)]


@pytest.mark.parametrize(
    ("new", "old", "direction", "gain", "z"),
    [
        (runs(9.75), runs(10.1, 9.9), "minimize", 0.35, 2.475),
        (runs(9.75, 9.9), runs(10.1, 9.9), "minimize", 0.175, 1.75),  # a seed with no gain makes it less sure
        (runs(9.75, 9.9), runs(10.1), "maximize", -0.35, -2.475),
    ],
)
def test_the_gain_and_its_error_come_from_the_same_pairs(new, old, direction, gain, z):
    estimate = PairedEstimator().compare(new, old, direction, NOISE)
    assert (estimate.gain, estimate.z) == pytest.approx((gain, z), abs=0.001)


@pytest.mark.parametrize("other", [{"node": "b"}, {"fingerprint": "new"}, {"fault": "discard"}])
def test_runs_that_cannot_be_compared_give_no_estimate(other):
    assert PairedEstimator().compare(runs(1.0, **other), runs(2.0), "minimize", NOISE) is None


def test_the_interval_of_three_pairs_is_students():
    estimate = PairedEstimator().compare(runs(9, 8, 7), runs(10, 10, 10), "minimize", Noise())
    assert estimate.with_its_own_spread().interval == pytest.approx((2 - 2.484, 2 + 2.484), abs=0.001)
