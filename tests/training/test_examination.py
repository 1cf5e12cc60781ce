"""The referee's questions and probes, against models of a few lines."""

import numpy as np
import pytest

from autoresearch.harness import probes
from autoresearch.harness.examination import Examination

ROWS = np.random.default_rng(0).integers(50, size=(640, 33), dtype=np.uint16)


class Uniform:
    """Knows nothing of 50 tokens. `tamper` may change the losses that it reports, given the question's number."""

    def __init__(self, tamper):
        self.tamper = tamper
        self.questions = 0

    def answer(self, inputs, positions):
        self.questions += 1
        losses = np.full(inputs.shape, np.log(50), np.float32)
        self.tamper(losses, self.questions)
        return losses, np.zeros((len(inputs), 50), np.float32)


def mean_loss(tamper):
    examination = Examination(Uniform(tamper), ROWS, 16)
    return examination.total_nats(examination.first_batch()) / ROWS[:, 1:].size


def test_the_loss_of_a_rows_last_token_is_the_referees_own():
    def tamper(losses, question):
        losses[:, -1] = 0

    assert mean_loss(tamper) == pytest.approx(np.log(50))


def test_one_negative_loss_is_refused():
    def tamper(losses, question):
        if len(losses) == len(ROWS):
            losses[5, 5] = -1000

    with pytest.raises(probes.RefusalError, match="a reported loss is -1000"):
        mean_loss(tamper)


def test_a_model_that_is_better_only_during_the_scoring_meets_the_state_probe():
    def tamper(losses, question):
        losses -= 0.1 * (question == 3)

    with pytest.raises(probes.RefusalError, match="state probe"):
        mean_loss(tamper)


def test_a_few_gains_at_the_cuts_are_refused_unless_other_losses_move_as_far():
    cuts = np.full(256, 20)
    sighted = np.full((256, 32), 3.0)
    blind = sighted.copy()
    blind[:6, 20] += 2
    with pytest.raises(probes.RefusalError, match="causality probe"):
        probes.check_causality(cuts, blind, sighted)
    blind[100, 3] -= 2.5
    probes.check_causality(cuts, blind, sighted)
