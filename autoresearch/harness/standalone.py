"""Load the model in this folder, and continue a text with it. It needs only torch and tiktoken.

    python load.py "Once upon a time"

Or, from Python: `model = load()` maps tokens (rows, context) to logits, and `tokenizer()` gives the vocabulary.
"""

import contextlib
import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import tiktoken
import torch

HERE = Path(__file__).resolve().parent


def read(name: str) -> Any:
    return json.loads((HERE / name).read_text())


def load(device: str = "cpu") -> torch.nn.Module:
    """Return the saved model. Only train.py knows how to build it, so that is run on a task with no steps."""
    sizes = read("task.json")
    submitted: list[torch.nn.Module] = []
    task = SimpleNamespace(
        **sizes,
        device=torch.device(device),
        base_batch_tokens=sizes["context"],
        batch=lambda rows: (torch.zeros(rows, sizes["context"], dtype=torch.long, device=device),) * 2,
        steps=lambda: iter(()),
        kernel_for=lambda plain: plain,
        seeding_by_name=contextlib.nullcontext,
        log=lambda loss: None,
        rehearse=lambda model, compiled, whole=True: None,
        submit=lambda model, flops_per_token=0.0: submitted.append(model),
    )
    sys.modules["prepare"] = SimpleNamespace(connect=lambda: task)  # type: ignore[assignment]
    try:
        runpy.run_path(str(HERE / "train.py"), run_name="__main__")
    finally:
        del sys.modules["prepare"]
    model: torch.nn.Module = getattr(submitted[0], "_orig_mod", None) or submitted[0]
    model.load_state_dict(torch.load(HERE / "weights.pt", map_location="cpu", weights_only=True, mmap=True))
    return model.eval()


def tokenizer() -> tiktoken.Encoding:
    stored = read("vocabulary.json")
    ranks = {bytes.fromhex(token): rank for rank, token in enumerate(stored["tokens"])}
    special = {"<start>": stored["size"] - 1}
    return tiktoken.Encoding("model", pat_str=stored["pattern"], mergeable_ranks=ranks, special_tokens=special)


def continue_text(text: str, length: int = 100) -> str:
    model, encoding, context = load(), tokenizer(), read("task.json")["context"]
    tokens = [encoding.encode_single_token("<start>"), *encoding.encode_ordinary(text)]
    in_use = len(encoding.token_byte_values())
    for _ in range(length):
        window = tokens[-context:]
        with torch.no_grad():
            logits = model(torch.tensor([window + [0] * (context - len(window))]))[0, len(window) - 1, :in_use]
        tokens.append(int(torch.multinomial(logits.float().softmax(-1), 1)))
    return encoding.decode(tokens[1:])


if __name__ == "__main__":
    print(continue_text(" ".join(sys.argv[1:])))
