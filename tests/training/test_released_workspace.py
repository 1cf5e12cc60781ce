"""`init` copied prepare.py and train.py into users' repositories, so each release's copies must go on working."""

import sys
from pathlib import Path

import pytest
from spaces import TINY, metrics

NAMES = """
    device seed context vocab_size base_depth base_width base_head_size base_batch_tokens
    batch rehearse steps log submit
"""


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_released_workspace_trains_and_saves_a_model_that_loads(gpt, release):
    for copy in Path(__file__).with_name("released").glob(f"*-{release}.py.txt"):
        gpt.write(f"{copy.name.partition('-')[0]}.py", copy.read_text())
    gpt.edit("prepare.py", "TRIAL =", TINY)
    check = f"task = Task()\n    for name in {NAMES.split()}:\n        getattr(task, name)\n    return task"
    gpt.edit("prepare.py", "return Task()", check)
    gpt.prepare()
    assert "val_bpb" in metrics(gpt.prepare("run", "--save-below", "inf"))
    gpt.call(sys.executable, "-c", "import sys; sys.path.insert(0, 'model'); import load; load.load()")
