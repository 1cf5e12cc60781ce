"""The figures of `compare`, on made-up gains."""

from types import SimpleNamespace

import pytest

from autoresearch.report.comparison import MeanGain
from autoresearch.report.suite import Published, standings


def task(direction, baseline, **gains):
    arms = [SimpleNamespace(name=name, gains=values, scores=[None] * len(values)) for name, values in gains.items()]
    return SimpleNamespace(direction=direction, baseline=baseline, arms=arms)


def test_an_interval_widens_with_the_number_of_arms():
    assert MeanGain.of([1, 2, 3]).high == pytest.approx(2 + 4.303 / 3**0.5, abs=1e-3)
    assert MeanGain.of([1, 2, 3], comparisons=5).high == pytest.approx(2 + 9.925 / 3**0.5, abs=1e-3)


def test_the_measures_of_a_suite():
    tasks = {"up": task("maximize", 10, a=[0, 2], b=[4, 4]), "down": task("minimize", 100, a=[5, 5], b=[1, 1])}
    a, b = standings(tasks, {"up": Published(best=18), "down": Published()})
    assert (a.success_rate, b.success_rate) == (0.25, 0.5)
    assert (a.normalised, b.normalised) == pytest.approx(((1 / 8 + 1) / 2, (4 / 8 + 1 / 5) / 2))
    assert (a.scores, b.scores) == ({"up": 11, "down": 95}, {"up": 14, "down": 99})
    assert (list(a.profile.values()), list(b.profile.values())) == ([0.5, 0.5, 0.5, 1], [0.5, 1, 1, 1])


@pytest.mark.parametrize(
    ("published", "score", "normalised", "success_rate"),
    [
        (Published(baseline=0.8, best=0.9), 0.85, 0.5, 0),  # against the measured baseline it would be a success
        (Published(best=0.6), 0.7, 2, 1),
        (Published(best=0.4), 0.7, 0, 1),
        (Published(baseline=0, best=0.99, optimal=1), 0.9, 0.5, 1),
        (Published(baseline=0, best=0.99, optimal=1), 1, 1.5, 1),
        (Published(baseline=0.9, best=0.99, optimal=1), 0.6, 0, 0),
    ],
)
def test_published_scores_set_the_scale(published, score, normalised, success_rate):
    [arm] = standings({"t": task("maximize", 0.5, a=[score - 0.5] * 2)}, {"t": published})
    assert (arm.normalised, arm.success_rate) == pytest.approx((normalised, success_rate))


def test_a_worse_negative_score_is_not_within_a_factor_of_one():
    a, b = standings({"t": task("maximize", -4, a=[1, 1], b=[2, 2])}, {"t": Published()})
    assert (list(a.profile.values()), list(b.profile.values())) == ([0, 0, 0, 1], [1, 1, 1, 1])


def test_a_score_is_the_measured_one_although_the_baseline_has_drifted():
    timed = task("minimize", 20, a=[15, 15], b=[25, 25])
    timed.arms[0].scores = [1, 1]
    timed.arms[1].scores = [1.5, 1.5]
    a, b = standings({"t": timed}, {"t": Published()})
    assert (a.scores, b.scores) == ({"t": 1}, {"t": 1.5})
    assert (list(a.profile.values()), list(b.profile.values())) == ([1, 1, 1, 1], [0, 0, 0, 1])
    assert standings({"t": timed}, {"t": Published(baseline=2, best=1)})[1].normalised == 0.5
