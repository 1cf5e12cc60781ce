"""The patches in ideas/: that they apply whichever were kept, compute what they say, and gain."""

import ast
import importlib.util
import itertools
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from shipped_ideas import PATCHES, apply
from spaces import PROJECT, Space, metrics

from autoresearch.program.patches import read_patches
from autoresearch.record.patching import patched
from autoresearch.record.workspace import Workspace


@pytest.fixture(scope="module")
def stacked(tmp_path_factory):
    """train.py with every patch, as a module."""
    space = apply(Space(tmp_path_factory.mktemp("stacked")).with_tiny_gpt("embedded"), PATCHES)
    spec = importlib.util.spec_from_file_location("stacked", space.root / "train.py")
    sys.modules["stacked"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def tiny(train, compiled=False):
    return train.Config(16, 32, 4, 64, 32, torch.device("cpu"), torch.float32, compiled)


def changed_lines(diff):
    return sorted(line for line in diff.splitlines() if line[:1] in "+-" and line[1:].strip() and line[1] not in "+-")


def test_each_applies_whichever_earlier_ones_were_kept(gpt):
    workspace, chance = Workspace(gpt.root), random.Random(0)
    patches = read_patches(workspace.git, PROJECT, "ideas")
    assert 1 < len(patches) <= 12
    assert all(patch.explanation and not patch.explanation.endswith("…") for patch in patches)
    some = [[patch for patch in patches if chance.random() < 0.6] for _ in range(10)]
    for kept in [patches, *itertools.combinations(patches, 2), *some]:
        tree = "HEAD^{tree}"
        for patch in kept:
            before, tree = tree, patched(workspace, tree, patch.diff)
            assert tree, [patch.name for patch in kept]
            assert changed_lines(gpt.git("diff", before, tree)) == changed_lines(patch.diff)
        ast.parse(gpt.git("show", f"{tree}:train.py"))


def test_the_stack_is_held_to_the_style_of_train_py(stacked):
    for check in (["check"], ["format", "--diff"]):
        command = [sys.executable, "-m", "ruff", *check, "--stdin-filename", "train.py"]
        assert subprocess.run(command, input=Path(stacked.__file__).read_bytes(), cwd=PROJECT).returncode == 0


def test_the_stack_compiles_whole_and_once(stacked, monkeypatch):
    graphs, compile = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    torch._dynamo.reset()
    torch._dynamo.config.recompile_limit = 64  # as train.py does. monkeypatch would delete the setting afterwards
    monkeypatch.setattr(
        torch, "compile", lambda code, **options: compile(code, **options, backend=backend, fullgraph=True)
    )
    model = stacked.GPT(tiny(stacked, compiled=True))
    optimisers, counts = stacked.make_optimisers(model), []
    for progress in (0.1, 0.7):
        tokens = torch.randint(16, (2, 33))
        model.loss(tokens[:, :-1].contiguous(), tokens[:, 1:].contiguous()).backward()
        with torch.no_grad():
            for optimiser in optimisers:
                optimiser.step(1 - progress, progress)
        counts.append(len(graphs))
    assert 1 < counts[0] == counts[1]


def test_the_row_wise_update_is_rmsprop_on_the_whole_table(stacked):
    torch.manual_seed(0)
    config = tiny(stacked)
    table = stacked.NgramTable(config, order=2, lr=0.1)
    optimiser = stacked.RowwiseRMSProp(table, 0.1, config)
    whole, variance = torch.zeros_like(table.weight).requires_grad_(), torch.zeros(len(table.weight), 1)
    for step in (1, 2, 3):
        for _ in range(2):  # micro-batches, with few enough tokens that most rows are met several times
            tokens, aim = torch.randint(4 + step, (2, 32)), torch.randn(2, 32, 64)
            (table(tokens) - aim).square().sum().backward()
            (whole[table.hashed(tokens)] - aim).square().sum().backward()
        with torch.no_grad():
            optimiser.step(1.0, 0.0)
            variance.lerp_(whole.grad.square().mean(dim=-1, keepdim=True), 1 - stacked.NGRAM_BETA)
            whole -= 0.1 * whole.grad / ((variance / (1 - stacked.NGRAM_BETA**step)).sqrt() + 1e-10)
        whole.grad = None
    assert whole.abs().max() > 0.1
    assert torch.allclose(table.weight, whole, atol=1e-5)


def test_a_match_is_the_latest_earlier_place_with_the_same_key(stacked):
    keys = torch.randint(6, (8, 40), generator=torch.Generator().manual_seed(0))
    expected = [[max((j for j in range(i) if row[j] == key), default=-1) for i, key in enumerate(row)] for row in keys]
    assert stacked.last_match(keys).tolist() == expected


def test_no_logit_of_the_stack_depends_on_a_later_token(stacked):
    torch.manual_seed(0)
    model, tokens = stacked.GPT(tiny(stacked)), torch.randint(12, 16, (4, 32))
    with torch.no_grad():
        for weights in model.parameters():  # most new parts start at zero, which would hide a leak
            weights.add_(0.3 * torch.randn_like(weights))
        for cut in range(1, 32):
            other = torch.cat([tokens[:, :cut], tokens.roll(1, dims=0)[:, cut:]], dim=1)
            assert torch.allclose(model(tokens)[:, :cut], model(other)[:, :cut], atol=1e-4)


def test_the_tables_are_kept_as_known_gain_and_the_saved_model_loads(gpt):
    for patch in PATCHES:
        if "tables" in patch.name:
            gpt.write(f"ideas/{patch.name}", patch.read_text())
    gpt.env |= {"AUTORESEARCH_CORPUS": "embedded", "AUTORESEARCH_TRAIN_TOKENS": "40000"}  # the other has no n-grams
    gpt.configure(try_first="ideas", check=None, rigor="fast")
    gpt.commit()
    gpt.cli("run", "--agent", "tuner", "--max-experiments", "1", timeout=600)
    assert gpt.column("status") == ["keep", "keep"]
    assert gpt.report()["session"]["known_gain"] > 0
    (loader,) = gpt.session_folder().rglob("load.py")
    code = "import load; print('largest:', float(load.load().ngrams[1].weight.abs().max()))"
    gpt.env["PYTHONPATH"] = str(loader.parent)
    assert metrics(gpt.call(sys.executable, "-c", code))["largest"] > 0


def test_the_stack_passes_the_referee_and_its_check(gpt):
    apply(gpt, PATCHES).prepare()
    assert "The check passed" in gpt.prepare("check").stdout
    assert metrics(gpt.prepare("run"))["probe_leak_nats"] < 1e-4
