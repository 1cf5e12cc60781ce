"""The candidate kernels against plain torch. With Triton installed, TRITON_INTERPRET=1 runs its kernels on a CPU."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F

from benchmarks import kernels
from benchmarks.kernels import attention, fused, timing
from benchmarks.kernels.timing import both_passes

CPU = torch.device("cpu")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WINDOWS = [1, 5, 24, 100]


@pytest.fixture(autouse=True)
def fresh_start():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture(params=["fallback", "triton"])
def put(request, monkeypatch):
    """Moves activations to where the chosen path runs."""
    if request.param == "fallback":
        monkeypatch.setattr(fused, "TRITON_OBSTACLE", "needs Triton")
        return lambda x: x
    pytest.importorskip("triton")
    dtype = torch.float32 if fused.triton_kernels.INTERPRETED else torch.bfloat16
    if obstacle := fused.triton_obstacle(DEVICE, dtype):
        pytest.skip(f"{obstacle}, or TRITON_INTERPRET=1")
    return lambda x: x.to(DEVICE, dtype)


@pytest.fixture(params=["eager", "traced"])
def run(request):
    return traced if request.param == "traced" else lambda function: function


def traced(function):
    return torch.compile(function, fullgraph=True, backend="inductor" if DEVICE.type == "cuda" else "aot_eager")


def assert_same(function, reference, x, *others):
    inputs = [x, *(other.to(x.device) for other in others)]
    upstream = torch.randn_like(function(*inputs))
    tolerance = timing.TOLERANCE if x.dtype == torch.bfloat16 else 1e-3
    assert timing.largest_error(function, reference, (inputs, upstream)) < tolerance


def qkv(context=24):
    return [torch.randn(2, context, 3, 16).transpose(1, 2) for _ in range(3)]


def one_query_at_a_time(q, k, v, window):
    outputs = []
    for query in range(q.size(2)):
        keys = slice(max(0, query + 1 - window), query + 1)
        scores = q[:, :, query, None] @ k[:, :, keys].mT / math.sqrt(q.size(3))
        outputs.append(scores.softmax(-1) @ v[:, :, keys])
    return torch.cat(outputs, dim=2)


def mlp(x, expand, contract):
    return (x @ expand.T).relu().square() @ contract.T


def loss(logits, targets, cap):
    return -(cap * (logits / cap).tanh()).log_softmax(-1).gather(-1, targets[..., None]).mean()


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("name", kernels.ATTENTION)
def test_attention_sees_its_window(name, window):
    attend = functools.partial(kernels.ATTENTION[name], window=window)
    reference = functools.partial(one_query_at_a_time, window=24 if name == "cudnn_full" else window)
    assert_same(attend, reference, *qkv())


@pytest.mark.parametrize("name", kernels.ATTENTION)
def test_attention_traces_whole(name):
    attend = functools.partial(kernels.ATTENTION[name], window=5)
    assert_same(traced(attend), attend, *qkv())


@pytest.mark.parametrize("name", [name for name in kernels.ATTENTION if name != "dense"])
def test_attention_kernels_on_a_gpu(name):
    attend = kernels.ATTENTION[name]
    inputs = [x.to(DEVICE, torch.bfloat16) for x in qkv(256)]
    if obstacle := attend.obstacle(inputs[0]):
        pytest.skip(obstacle)
    assert_same(traced(functools.partial(attend, window=5)), functools.partial(attend.plain, window=5), *inputs)


def test_an_empty_window_is_refused():
    with pytest.raises(ValueError, match="window"):
        kernels.ATTENTION["flash"](*qkv(), 0)


@pytest.mark.parametrize("kernel", [attention.flex, attention.flex_tma])
def test_flex_keeps_its_windows_apart_when_traced(kernel):
    both = traced(lambda q, k, v, window: kernel(q, k, v, window) + kernel(q, k, v, 3))
    for context, window in [(24, 5), (24, 7), (150, 130)]:  # forward only: flex has no backward on a CPU
        inputs = qkv(context)
        wanted = one_query_at_a_time(*inputs, window) + one_query_at_a_time(*inputs, 3)
        torch.testing.assert_close(both(*inputs, window), wanted)


def test_flash_is_given_its_own_layout_and_bounds(monkeypatch):
    def stand_in(q, k, v, *, window_size_left, window_size_right, **others):
        band = torch.ones(q.size(1), k.size(1), dtype=torch.bool).tril(window_size_right).triu(-window_size_left)
        return [F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v)), band).transpose(1, 2)]

    inputs = qkv()
    assert attention.flash(*(x.to("meta", torch.bfloat16) for x in inputs), 5).shape == inputs[0].shape
    monkeypatch.setattr(torch.ops.aten, "_flash_attention_forward", stand_in)
    torch.testing.assert_close(attention.flash(*inputs, 5), one_query_at_a_time(*inputs, 5))


def test_cudnn_is_given_its_own_bounds(monkeypatch):
    def stand_in(q, k, v, *, is_causal, window_left, return_lse):
        assert is_causal and return_lse
        band = torch.ones(q.size(2), k.size(2), dtype=torch.bool).tril().triu(1 - window_left)
        return F.scaled_dot_product_attention(q, k, v, band), None

    inputs = qkv()
    monkeypatch.setattr(attention, "sdpa_torch", stand_in, raising=False)
    torch.testing.assert_close(attention.cudnn_window(*inputs, 5), one_query_at_a_time(*inputs, 5))


@pytest.mark.parametrize("shape, hidden", [((128, 32), 128), ((3, 47, 40), 150), ((1, 8), 8)])
def test_the_mlp(put, run, shape, hidden):
    width = shape[-1]
    x = put(torch.randn(shape))
    assert_same(run(kernels.relu2_mlp), mlp, x, timing.weights(CPU, hidden, width), timing.weights(CPU, width, hidden))


def test_the_mlp_takes_strided_tensors(put):
    assert_same(kernels.relu2_mlp, mlp, put(torch.randn(16, 9).T), torch.randn(16, 32).T, torch.randn(32, 16).T)


def test_the_mlp_follows_autocast(put, run):
    x = put(torch.randn(9, 16))
    inputs = [x, torch.randn(32, 16, device=x.device), torch.randn(16, 32, device=x.device)]
    dtype = torch.bfloat16 if x.is_cuda else torch.float16  # the interpreter has no bfloat16
    autocast = torch.autocast(x.device.type, dtype)
    upstream = torch.ones_like(x, dtype=dtype)
    found = both_passes(autocast(run(kernels.relu2_mlp)), inputs, upstream)
    assert [each.dtype for each in found] == [dtype, x.dtype, torch.float32, torch.float32]
    for each, wanted in zip(found, both_passes(mlp, [each.float() for each in inputs], upstream), strict=True):
        assert (each - wanted).norm() < timing.TOLERANCE * wanted.norm()


@pytest.mark.parametrize("vocabulary, cap", [(64, 15.0), (101, 2.0), (50, 200.0)])
def test_the_loss(put, run, vocabulary, cap):
    logits = put(cap * torch.randn(2, 3, vocabulary))
    function = run(functools.partial(kernels.capped_cross_entropy, cap=cap))
    assert_same(function, functools.partial(loss, cap=cap), logits, torch.randint(vocabulary, (2, 3)))


def test_the_loss_with_its_head(put, run):
    def reference(x, head, targets):
        return loss(x @ head.T, targets, 5.0)

    function = run(functools.partial(kernels.capped_head_loss, cap=5.0))
    assert_same(function, reference, put(torch.randn(2, 3, 16)), torch.randn(50, 16), torch.randint(50, (2, 3)))


def test_bad_shapes_and_targets_do_not_pass_unnoticed(put):
    x = put(torch.randn(2, 10))
    with pytest.raises(RuntimeError):
        kernels.relu2_mlp(x, x.new_ones(8, 9), x.new_ones(10, 8))
    with pytest.raises(ValueError):
        kernels.capped_cross_entropy(x, torch.tensor([1], device=x.device), 15.0)
    if not kernels.loss_obstacle(x.device, x.dtype, 10):
        assert kernels.capped_cross_entropy(x, torch.tensor([1, 10], device=x.device), 15.0).isnan()


def test_a_fallback_is_never_timed_as_the_kernel(monkeypatch, capsys):
    monkeypatch.setattr(fused, "TRITON_OBSTACLE", "needs Triton")
    tables = [
        kernels.time_attention(CPU, 3, 2, 16, 16, [1, 4])[1],
        kernels.time_relu2(CPU, 8, 16),
        kernels.time_loss(CPU, 8, 32),
    ]
    timed = [[name for name, result in table.items() if result.wall_ms] for table in tables]
    assert timed == [["dense"], ["plain"], ["plain", "sigmoid"]]
    assert capsys.readouterr().out.count("unavailable: needs") == 2 * 5 + 1 + 2


def test_a_broken_variant_is_named_and_stops_no_other(capsys):
    functions = {
        "raises": lambda x: x.view(7),
        "wrong slope": lambda x: x.sin().detach() + x - x.detach(),
        "nan": lambda x: x * math.nan,
        "right": torch.sin,
    }
    batch = ([torch.randn(8)], torch.randn(8))
    variants = {name: timing.Variant(function, torch.sin) for name, function in functions.items()}
    results = timing.compare("Sine", variants, batch, batch)
    assert [result.problem.split(":")[0] for result in results.values()] == ["failed", "wrong", "wrong", ""]
    assert [name for name, result in results.items() if result.wall_ms] == ["right"]
    assert "failed: RuntimeError" in capsys.readouterr().out
