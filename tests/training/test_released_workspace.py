"""`init` copied prepare.py into users' repositories, so the copy from release 6bf53d2 must go on working."""

import sys
from pathlib import Path

from spaces import TINY, metrics

NAMES = """
    device seed context vocab_size base_depth base_width base_head_size base_batch_tokens
    batch rehearse steps log submit
"""


def test_the_released_prepare_py_trains_and_saves_a_model_that_loads(gpt):
    gpt.write("prepare.py", (Path(__file__).with_name("released") / "prepare.py.txt").read_text())
    gpt.edit("prepare.py", "TRIAL =", TINY)
    check = f"task = Task()\n    for name in {NAMES.split()}:\n        getattr(task, name)\n    return task"
    gpt.edit("prepare.py", "return Task()", check)
    gpt.prepare()
    assert "val_bpb" in metrics(gpt.prepare("run", "--save-below", "inf"))
    gpt.call(sys.executable, "-c", "import sys; sys.path.insert(0, 'model'); import load; load.load()")
