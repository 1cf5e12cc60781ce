"""The data, and the score."""

import json
import math
import signal
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hub_mock import Hub, shards_of
from spaces import metrics, wait_until

BIGRAM = """\
import torch
from prepare import connect
task = connect()
table = torch.from_numpy(__import__("numpy").load("table.npy"))
for progress in task.steps():
    task.batch(64)
task.submit(lambda tokens: table[tokens])
"""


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


def test_splits_are_whole_documents_and_lose_nothing(gpt, corpus):
    gpt.prepare()
    splits = documents(gpt)
    assert [len(texts) for texts in splits.values()] == [1350, 75, 75]
    assert sorted(text for texts in splits.values() for text in texts) == sorted(
        p.read_text() for p in corpus.iterdir()
    )


def test_val_bpb_equals_a_float64_computation_and_a_uniform_model_scores_the_formula(gpt):
    gpt.edit("prepare.py", "val_tokens=8192", "val_tokens=10**6, eval_rows=1")
    gpt.write("train.py", BIGRAM)
    gpt.prepare()
    vocabulary, splits = stored(gpt)
    table = np.random.default_rng(0).normal(0, 2, (512, 512)).astype(np.float32)

    for command, split, logits in [("run", "val", table), ("holdout", "holdout", table), ("run", "val", 0 * table)]:
        tokens = splits[split][: (len(splits[split]) - 1) // 32 * 32 + 1]
        text = b"".join(vocabulary[token] for token in tokens[1:])
        assert len(text) < len(
            "".join(vocabulary[t].decode(errors="replace") for t in tokens[1:]).encode()
        )  # split characters
        totals = [math.fsum(math.exp(float(logit)) for logit in row) for row in logits]
        bits = math.fsum(-math.log2(math.exp(float(logits[a, b])) / totals[a]) for a, b in pairwise(tokens))
        np.save(gpt.root / "table.npy", logits)
        score = metrics(gpt.prepare(command))["val_bpb"]
        assert score == pytest.approx(bits / len(text), abs=2e-6)
    assert score == pytest.approx(math.log2(512) * (len(tokens) - 1) / len(text), abs=2e-6)


def test_the_gpt_learns_honours_the_seed_and_runs_by_hand(gpt):
    assert "is not prepared" in gpt.prepare("run", status=1).stderr
    assert "fingerprint: cpu, 20,000 tokens, folder" in gpt.prepare().stdout
    done = gpt.prepare("run")
    run = metrics(done)

    losses = [float(line.split()[-1]) for line in done.stdout.splitlines() if line.startswith("progress:")]
    assert losses[-1] < 0.6 * losses[0]
    assert (run["num_steps"], run["total_tokens_M"]) == (40, 0.02048)
    assert (
        min(run[name] for name in ("training_seconds", "total_seconds", "peak_vram_mb", "mfu_percent", "num_params_M"))
        > 0
    )
    assert metrics(gpt.call(sys.executable, "train.py"))["val_bpb"] == run["val_bpb"]
    assert metrics(gpt.prepare("run", "--seed", 2))["val_bpb"] != run["val_bpb"]


def test_check_needs_no_data_and_fails_on_a_broken_model(gpt):
    assert "The check passed" in gpt.prepare("check").stdout
    gpt.edit("train.py", "hidden * hidden", "hidden @ hidden")
    assert "RuntimeError" in gpt.prepare("check", status=1).stdout


def test_preparing_resumes_after_a_kill(gpt):
    whole = gpt.prepare().stdout
    gpt.env["AUTORESEARCH_CACHE"] = str(gpt.base / "second")
    gpt.edit("prepare.py", "TRIAL =", "import autoresearch.harness.dataset as d; d.DOCUMENTS_AT_ONCE = 3\nTRIAL =")
    child = subprocess.Popen([sys.executable, "prepare.py"], cwd=gpt.root, env=gpt.env, stderr=subprocess.DEVNULL)
    wait_until(lambda: any(path.stat().st_size for path in gpt.base.glob("second/corpora/*/holdout.bin")))
    child.kill()
    assert child.wait() == -signal.SIGKILL

    resumed = gpt.prepare()
    assert resumed.stdout == whole  # the fingerprint holds a hash of every token
    assert "Training the vocabulary" not in resumed.stderr


def test_files_as_people_save_them(gpt, corpus):
    folder = gpt.base / "mine"
    folder.mkdir()
    texts = [path.read_text() for path in sorted(corpus.iterdir())]
    pyarrow.parquet.write_table(pyarrow.table({"Text": [*texts, None, texts[0]]}), folder / "a.parquet")
    for encoding in ("utf-8-sig", "utf-16"):
        (folder / f"{encoding}.txt").write_text(f"größe\r\n{encoding}", encoding)
    (folder / ".DS_Store").write_bytes(b"\0\1")
    gpt.prepare("--corpus", folder)
    found = [text for split in documents(gpt).values() for text in split]
    assert sorted(found) == sorted([*texts, "größe\nutf-8-sig", "größe\nutf-16"])

    (folder / "photo.png").write_bytes(b"\x89PNG\0")
    assert "photo.png is not UTF-8 text" in gpt.prepare("--corpus", folder, status=1).stderr
    assert "too small" in gpt.prepare("--corpus", gpt.home, status=1).stderr
    assert "is not a folder" in gpt.prepare("--corpus", "climbmx", status=1).stderr


def test_climbmix_downloads_fails_loudly_and_resumes(gpt, corpus):
    texts = [path.read_text() for path in sorted(corpus.iterdir())]
    shards = shards_of(texts)
    with Hub(dict(list(shards.items())[:5])) as hub:
        gpt.env |= {"HF_ENDPOINT": hub.url, "AUTORESEARCH_CORPUS": "climbmix"}
        failure = gpt.prepare(status=1).stderr
        hub.shards = shards
        gpt.prepare()

    assert "Could not download shard_00005.parquet" in failure
    assert "`embedded` (no download) or a folder" in failure
    assert "Traceback" not in failure
    assert len(hub.downloads) == 12
    assert documents(gpt) == {"train": texts[:1000], "val": texts[1000:1100], "holdout": texts[1100:1200]}
