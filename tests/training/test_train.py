"""train.py's CUDA branch, at a tiny size on CPU."""

import inspect
from dataclasses import replace

import pytest
import torch
import torch.nn.attention.flex_attention as flex

import train

PLAIN = train.Config(
    vocab_size=64,
    context=256,
    depth=3,
    width=64,
    head_size=32,
    device=torch.device("cpu"),
    dtype=torch.float32,
    compiled=False,
)


def one_step(config):
    torch.manual_seed(0)
    model = train.GPT(config)
    with torch.no_grad():
        for weights in model.parameters():  # outputs start at zero, which would hide most of the gradients
            weights.add_(0.05 * torch.randn_like(weights))
    tokens = torch.randint(64, (2, 257))
    loss = model.loss(tokens[:, :-1], tokens[:, 1:])
    loss.backward()
    return model, loss, tokens


def distance(a, b):
    return ((a - b).norm() / b.norm()).item()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.1)])
def test_the_tuned_path_compiles_whole_and_matches_the_plain_one(monkeypatch, dtype, tolerance):
    graphs, compile = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def compile_whole(function, **options):
        return compile(function, **options, backend=backend, fullgraph=True)  # a graph break raises

    torch._dynamo.reset()
    monkeypatch.setattr(flex, "_validate_device", lambda *_: None)  # it refuses a backward pass on CPU
    as_on_cuda = inspect.getsource(train.attention_within).replace(' and config.device.type == "cuda"', "")
    exec(as_on_cuda, vars(train), made := {})
    monkeypatch.setattr(train, "attention_within", made["attention_within"])
    monkeypatch.setattr(torch, "compile", compile_whole)
    tuned, tuned_loss, _ = one_step(replace(PLAIN, dtype=dtype, compiled=True))
    plain, plain_loss, _ = one_step(PLAIN)

    assert any("flex_attention" in graph.code for graph in graphs)
    assert len(graphs) == 5  # the embedding, three kinds of block, and the loss
    one_step(replace(PLAIN, dtype=dtype, compiled=True, depth=8))
    assert len(graphs) == 5
    assert tuned_loss.item() == pytest.approx(plain_loss.item(), rel=tolerance / 10)
    for ours, theirs in zip(tuned.parameters(), plain.parameters(), strict=True):
        assert distance(ours.grad, theirs.grad) < tolerance

    compiled_after_each_step = []
    optimisers = train.make_optimisers(tuned) + train.make_optimisers(plain)
    with torch.no_grad():
        for progress in (0.1, 0.2):
            for optimiser in optimisers:
                optimiser.step(0.1 * (1 - progress), progress)
            compiled_after_each_step.append(len(graphs))
    assert 1 < compiled_after_each_step[0] == compiled_after_each_step[1]  # new rates compile nothing again
    for ours, theirs in zip(tuned.parameters(), plain.parameters(), strict=True):
        assert distance(ours, theirs) < 10 * tolerance


def test_the_loss_is_cross_entropy_of_capped_logits():
    model, loss, tokens = one_step(PLAIN)
    logits = model(tokens[:, :-1]).flatten(0, 1)
    assert loss.item() == pytest.approx(torch.nn.functional.cross_entropy(logits, tokens[:, 1:].flatten()).item())


def test_adamw_matches_torchs():
    ours, theirs = (torch.nn.Parameter(torch.ones(5)) for _ in range(2))
    optimiser = train.AdamW(ours, 0.1, PLAIN)
    reference = torch.optim.AdamW([theirs], 0.1, (train.ADAM_BETA1, train.ADAM_BETA2), 1e-10, train.ADAM_WEIGHT_DECAY)
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(5)
        with torch.no_grad():
            optimiser.step(1.0, 0.0)
        reference.step()
    assert torch.allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("shape", [(2, 32, 96), (2, 96, 32)])
def test_muon_brings_singular_values_near_one(shape):
    values = torch.linalg.svdvals(train.orthogonalise(torch.randn(shape) * torch.logspace(0, -1, shape[-1])))
    assert 0.8 < values.min() <= values.max() < 1.2


def test_the_reference_shape():
    with torch.device("meta"):
        model = train.GPT(replace(PLAIN, vocab_size=8192, context=2048, depth=8, width=512, head_size=128))
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 1) == 50.3
    assert [model.config.window(layer) for layer in range(8)] == [1024, 1024, 1024, 2048] * 2
    assert model.flops_per_token() * 1.67e6 / 989.5e12 == pytest.approx(0.398, abs=0.01)  # upstream's published MFU
