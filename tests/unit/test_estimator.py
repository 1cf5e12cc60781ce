"""One estimate of a gain, for verdicts, the closing check and the report."""

import random

import pytest

from autoresearch.history.experiment import Reading
from autoresearch.judge.bounds import Bounds, resolution_of
from autoresearch.judge.estimator import Estimate, ModelEstimator, PairedEstimator, outliers
from autoresearch.judge.fit import fit
from autoresearch.judge.noise import Noise

PAIRED = PairedEstimator("minimize", Noise(squares=0.02, freedom=2))  # a deviation of 0.1


def readings(*scores, node="", fingerprint=""):
    return [Reading(seed, 0, seed, node, fingerprint, score) for seed, score in enumerate(scores, 1)]


@pytest.mark.parametrize(
    ("new", "old", "direction", "gain", "z"),
    [
        (readings(9.75), readings(10.1, 9.9), "minimize", 0.35, 2.475),
        (readings(9.75, 9.9), readings(10.1, 9.9), "minimize", 0.175, 1.75),  # a seed with no gain makes it less sure
        (readings(9.75, 9.9), readings(10.1), "maximize", -0.35, -2.475),
    ],
)
def test_the_gain_and_its_error_come_from_the_same_pairs(new, old, direction, gain, z):
    estimate = PairedEstimator(direction, PAIRED.noise).compare(new, old)
    assert (estimate.gain, estimate.z) == pytest.approx((gain, z), abs=0.001)


@pytest.mark.parametrize("other", [{"node": "b"}, {"fingerprint": "new"}])
def test_runs_that_cannot_be_compared_give_no_estimate(other):
    assert PAIRED.compare(readings(1.0, **other), readings(2.0)) is None


def test_the_interval_of_three_pairs_is_students():
    estimate = Estimate.of_pairs([1, 2, 3], Noise(squares=1, freedom=2))
    assert estimate.interval == pytest.approx((2 - 2.484, 2 + 2.484), abs=0.001)


def fitted(disturbance, seed):
    """Two codes take turns on ten seeds. #1 is better by 5, and the noise is 1."""
    chance = random.Random(seed)
    runs = []
    for position in range(1, 21):
        code = (position - 1) % 2
        run_seed = (position + 1) // 2
        score = 1000 - 5 * code + chance.gauss(0, 1) + disturbance(position, run_seed)
        runs.append(Reading(position, code, run_seed, "", "", score))
    return ModelEstimator("minimize", fit(runs, Bounds(Noise(), 0.0), resumed_at=0, better=-1)), runs


DISTURBANCES = {
    "none": lambda position, seed: 0,
    "shared seed effect": lambda position, seed: random.Random(seed).gauss(0, 50),
    "slow drift": lambda position, seed: position / 2,
    "a jump within a pair": lambda position, seed: 100 * (position >= 10),
    "a cold start": lambda position, seed: 100 * (position == 1),
    "two outliers": lambda position, seed: {6: 80, 15: -40}.get(position, 0),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", DISTURBANCES)
def test_the_model_finds_the_gain_and_the_noise(name, seed):
    estimator, runs = fitted(DISTURBANCES[name], seed)
    estimate = estimator.compare(runs[1::2], runs[::2])
    assert estimate.gain == pytest.approx(5, abs=1.5)
    assert estimate.z > 4
    assert 0.4 < estimator.noise.deviation < 2


def test_a_jump_is_drift_and_an_outlier_is_not():
    jumped, _ = fitted(DISTURBANCES["a jump within a pair"], 0)
    assert jumped.drift("", since=0) == pytest.approx(-100, abs=3)
    disturbed, _ = fitted(DISTURBANCES["two outliers"], 0)
    assert {reading.position for reading in outliers(disturbed)} == {6, 15}
    assert abs(disturbed.drift("", since=0)) < 3


@pytest.mark.parametrize(
    ("scores", "resolution"),
    [
        ([0.8, 0.82, 0.8], 0.02),
        ([round(right / 37, 6) for right in (30, 31, 33, 36)], 0.027),
        ([0.5, 0.6, 0.7, 0.9, 1.0], 0.1),
        ([10, 10, 11], 0),
        ([10.0, 10.013, 10.031], 0),
        ([3.0], 0),
    ],
)
def test_the_resolution_of_a_score(scores, resolution):
    assert resolution_of(scores) == resolution


def test_code_that_varies_more_than_other_code_is_not_explained_away_as_blow_ups():
    scores = {0: [712.4, 763.8, 719.7, 764.6, 762.0], 2: [703.3, 709.4, 703.6, 704.3, 703.5], 3: [4450.6, 4413.8]}
    scores[4] = [893.2, 893.6]
    runs = [(code, seed, score) for code, own in scores.items() for seed, score in enumerate(own, 1)] * 2
    twice = [Reading(place, code, seed, "", "", score) for place, (code, seed, score) in enumerate(runs, 1)]
    assert fit(twice, Bounds(Noise(), 0.0), resumed_at=0, better=-1).noise.deviation > 5
