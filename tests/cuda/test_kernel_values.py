"""What the kernels compute, as far as a CPU can show it: Triton has an interpreter, and cuDNN's bounds are known."""

import subprocess
import sys

import pytest
from spaces import PROJECT

START = """\
import torch, torch.nn.functional as F
from autoresearch.harness.kernels import check
import train
torch.manual_seed(0)
"""
RELU2 = """\
from autoresearch.harness.kernels.fused_relu2 import relu2_mlp
for rows, width, hidden in [(128, 32, 128), (141, 40, 150), (1, 8, 8)]:
    inputs = [torch.randn(shape).T for shape in [(width, rows), (width, hidden), (hidden, width)]]
    upstream = torch.randn(rows, width)
    found = check._both_passes(lambda *inputs: relu2_mlp(*inputs)[0], inputs, upstream)
    torch.testing.assert_close(found, check._both_passes(train.mlp, inputs, upstream), atol=1e-2, rtol=1e-4)
"""
WINDOW = """\
from autoresearch.harness.kernels import cudnn_window
def by_the_manual(q, k, v, *, is_causal, window_left, return_lse):
    assert q.dtype == k.dtype == v.dtype == torch.bfloat16
    band = torch.ones(q.size(2), k.size(2), dtype=torch.bool).tril().triu(1 - window_left)
    return F.scaled_dot_product_attention(q, k, v, band), None
def plain(window, context, device):
    positions = torch.arange(context)
    return lambda q, k, v: train.dense_attention(q, k, v, train.visible(positions[:, None], positions, window))
profile = __import__("dataclasses").replace(__import__("prepare").CPU, context=64)
cudnn_window.sdpa_torch = by_the_manual
assert 0 < cudnn_window.largest_error(plain, profile) < check.TOLERANCE / 2
cudnn_window.sdpa_torch = lambda *qkv, window_left, **rest: by_the_manual(*qkv, window_left=window_left + 1, **rest)
assert cudnn_window.largest_error(plain, profile) > 2 * check.TOLERANCE
with torch.autocast("cpu", torch.bfloat16):  # as after a product with a weight in float32
    mixed = torch.randn(1, 2, 64, 32)
    assert cudnn_window.stand_in(lambda *_: None)(8, 64, "cpu")(mixed.bfloat16(), mixed, mixed).shape == mixed.shape
odd = [torch.randn(1, 2, 64, 20)] * 3
torch.testing.assert_close(cudnn_window.stand_in(plain)(8, 64, "cpu")(*odd), plain(8, 64, "cpu")(*odd))
"""


@pytest.mark.parametrize("code", [RELU2, WINDOW], ids=["fused-relu2", "cudnn-window"])
def test_a_kernel_computes_what_the_plain_code_does(code, tmp_path):
    env = {"TRITON_INTERPRET": "1", "HOME": str(tmp_path)}  # Triton reads it as it is imported
    done = subprocess.run([sys.executable, "-c", START + code], cwd=PROJECT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
