"""Two runs on one seed start alike wherever their models are alike."""

import pytest
import torch
from torch import nn

from autoresearch.harness.seeding import SeedingByName


class Layer(nn.Module):
    def __init__(self, has_gate):
        super().__init__()
        self.query = nn.Linear(4, 4)
        if has_gate:
            self.gate = nn.Linear(4, 2)
            self.scales = nn.Parameter(torch.randn(3))
        self.key = nn.Linear(4, 4)
        self.table = nn.Embedding(4, 4)
        nn.init.uniform_(self.table.weight)


class Model(nn.Module):
    def __init__(self, depth, has_gate):
        super().__init__()
        self.layers = nn.ModuleList(Layer(has_gate) for _ in range(depth))
        self.head = nn.Parameter(torch.randn(4, 4))


def first_weights(seed=1, depth=2, has_gate=False):
    with SeedingByName(seed):
        weights = Model(depth, has_gate).state_dict()
    return weights | {"a later draw": torch.rand(4)}


@pytest.mark.parametrize("change", [{"has_gate": True}, {"depth": 3}])
def test_a_new_parameter_redraws_no_other(change):
    plain, changed = first_weights(), first_weights(**change)
    assert len(changed) > len(plain)
    assert all(torch.equal(weights, changed[name]) for name, weights in plain.items())


def test_no_two_parameters_and_no_two_seeds_share_their_draws():
    firsts = [weights.flatten()[0].item() for seed in (1, 2) for weights in first_weights(seed, 3, True).values()]
    assert len(set(firsts)) == len(firsts)
