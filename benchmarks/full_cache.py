"""What a full compile cache adds to a run's untimed seconds.

Runs alternate between a cache that starts empty and one that is filled to its bound before each. The trainer only
reads and writes as many entries as a new shape does, since real compiling varies by more than the difference. So
in the full cache each run has to drop old entries, which is the slowest case.
"""

import os
import statistics
import uuid

from nanogpt import Workbench, workbench

from autoresearch.harness.compile_cache import LARGEST_BYTES

ENTRY_BYTES = 65_000  # the mean of the shipped file's
PAIRS = 9
TRAINER = f"""\
import os, pathlib, uuid, torch
from prepare import connect
task = connect()
folder = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
folder.mkdir()
for number in range(550):
    for path in (folder / str(number).zfill(32), folder / uuid.uuid4().hex):
        if not os.path.exists(path):
            path.write_bytes(bytes({ENTRY_BYTES}))
for progress in task.steps():
    task.log(task.batch(1)[0].sum())
task.submit(lambda tokens: torch.zeros(*tokens.shape, task.vocab_size))
"""


def fill(bench: Workbench) -> int:
    """Returns the number of entries."""
    store = bench.space.base / "cache/compile"
    for _ in range(1 + (LARGEST_BYTES - int((store / "bytes").read_text())) // ENTRY_BYTES):
        entry = store / "inductor" / f"{uuid.uuid4().hex}.zip"
        entry.write_bytes(bytes(ENTRY_BYTES))
        os.utime(entry, (1, 1))
    entries = list(store.glob("*/*.zip"))
    (store / "bytes").write_text(str(sum(entry.stat().st_size for entry in entries)))
    os.sync()
    return len(entries)


def untimed_seconds(bench: Workbench) -> float:
    return bench.train([], seconds=0.2)["untimed_seconds"]


if __name__ == "__main__":
    with workbench("cpu") as empty, workbench("cpu") as full:
        for bench in (empty, full):
            bench.shipped = TRAINER
            untimed_seconds(bench)
        added = []
        for _ in range(PAIRS):
            entries = fill(full)
            without, beside = untimed_seconds(empty), untimed_seconds(full)
            print(f"{without:.2f} s, and with {entries:,} entries {beside:.2f} s", flush=True)
            added.append(beside - without)
    print(f"A full cache adds {statistics.median(added):.2f} s.")
