"""The figures of `compare`, on made-up gains."""

from types import SimpleNamespace

import pytest

from autoresearch.report.comparison import Estimate
from autoresearch.report.suite import standings


def task(direction, baseline, **gains):
    arms = [SimpleNamespace(name=name, gains=values, gain=Estimate.of(values)) for name, values in gains.items()]
    return SimpleNamespace(direction=direction, baseline=baseline, arms=arms)


def test_an_interval_widens_with_the_number_of_arms():
    assert Estimate.of([1, 2, 3]).high == pytest.approx(2 + 4.303 / 3**0.5, abs=1e-3)
    assert Estimate.of([1, 2, 3], comparisons=5).high == pytest.approx(2 + 9.925 / 3**0.5, abs=1e-3)


def test_the_measures_of_a_suite():
    tasks = {"up": task("maximize", 10, a=[0, 2], b=[4, 4]), "down": task("minimize", 100, a=[5, 5], b=[1, 1])}
    a, b = standings(tasks, best_known={"up": 18})
    assert (a.success_rate, b.success_rate) == (0.25, 0.5)
    assert (a.normalised, b.normalised) == ((1 / 8 + 1) / 2, (4 / 8 + 1 / 5) / 2)
    assert (list(a.profile.values()), list(b.profile.values())) == ([0.5, 0.5, 0.5, 1], [0.5, 1, 1, 1])
