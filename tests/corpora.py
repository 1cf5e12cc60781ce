"""A prepared corpus, read without the harness."""

import json

import numpy as np


def stored(gpt):
    """The vocabulary's bytes and each split's tokens, read without the harness."""
    folder = next((gpt.base / "cache/corpora").glob("*/manifest.json")).parent
    vocabulary = [bytes.fromhex(token) for token in json.loads((folder / "vocabulary.json").read_text())["tokens"]]
    vocabulary += [b""] * (512 - len(vocabulary))
    return vocabulary, {
        split: np.fromfile(folder / f"{split}.bin", np.uint16).tolist() for split in ("train", "val", "holdout")
    }


def documents(gpt):
    vocabulary, splits = stored(gpt)
    vocabulary[511] = b"\0"
    return {split: b"".join(vocabulary[t] for t in tokens).decode().split("\0")[1:] for split, tokens in splits.items()}
