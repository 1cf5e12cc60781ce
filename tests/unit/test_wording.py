"""Numbers as they are shown."""

import pytest

from autoresearch.history import wording


@pytest.mark.parametrize(
    ("scores", "mean"),
    [
        ([1, 2, 2], "1.666667"),
        ([2.63598301, 2.63598302, 2.63598302], "2.63598302"),
        ([1e-8, 2e-8, 2e-8], "1.66667e-08"),
    ],
)
def test_a_mean_has_the_digits_of_its_scores(scores, mean):
    assert wording.score(wording.rounded_like(sum(scores) / len(scores), scores)) == mean
