"""When a kernel may stand in for train.py's code, and when it has won."""

from unittest.mock import patch

import pytest
from spaces import PROJECT

from autoresearch.harness.kernels import FUSED_RELU2, KERNELS
from autoresearch.harness.kernels.choice import Contest
from prepare import CUDA


@pytest.mark.parametrize(
    ("old", "new", "suiting"),
    [
        ("", "", ["cudnn-window", "fused-relu2"]),
        ("hidden * hidden, contract)", "hidden*hidden, contract)  # squared", ["cudnn-window", "fused-relu2"]),
        ("\n", "\r\n", ["cudnn-window", "fused-relu2"]),
        ('"""A GPT', '\ufeff"""A GPT', ["cudnn-window", "fused-relu2"]),
        ("hidden * hidden", "hidden", ["cudnn-window"]),
        ("def mlp(", "@torch.no_grad()\ndef mlp(", ["cudnn-window"]),
        ("query - key < window", "query - key <= window", ["fused-relu2"]),
        ("block_mask=mask)", "block_mask=mask, scale=0.2)", ["fused-relu2"]),
        ("def mlp(", "flex_attention = functools.partial(flex_attention, scale=0.2)\ndef mlp(", ["fused-relu2"]),
        ("def mlp(", "def create_block_mask(): pass\ndef mlp(", ["fused-relu2"]),
        ("def mlp(", "F.relu = F.gelu\ndef mlp(", ["cudnn-window"]),
        ("def visible(", "mlp = torch.no_grad()(mlp)\ndef visible(", ["cudnn-window"]),
        ("def mlp(", "x = torch.backends.cudnn.allow_tf32 = 1\ndef mlp(", ["cudnn-window", "fused-relu2"]),
        ("def mlp(", "def mlp((", []),
    ],
)
def test_a_kernel_suits_only_the_shipped_function(tmp_path, old, new, suiting):
    shipped = (PROJECT / "train.py").read_text()
    assert old in shipped
    script = tmp_path / "train.py"
    script.write_bytes(shipped.replace(old, new).encode())
    assert [kernel.name for kernel in KERNELS if kernel.suits(script)] == suiting


@pytest.mark.parametrize(
    ("speeds", "is_used"),
    [
        ([100, 103, 102.5, 100], True),
        ([100, 101.9], False),
        ([100, 110, 101], False),  # one lucky reading
        ([100, 103, 104, 105], False),  # the card is getting faster by itself
    ],
)
def test_a_kernel_has_to_win_by_two_percent_in_both_orders(speeds, is_used):
    with patch.object(Contest, "_speed", side_effect=speeds) as speed:
        assert Contest(PROJECT / "train.py", CUDA, None, []).judge(FUSED_RELU2).is_used == is_used
    assert speed.call_count == len(speeds)
