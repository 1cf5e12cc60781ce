"""The training data, as prepare.py makes it."""

import signal
import subprocess
import sys

import pyarrow
import pyarrow.parquet
from corpora import documents
from hub_mock import Hub, shards_of
from spaces import wait_until


def test_splits_are_whole_documents_and_lose_nothing(gpt, corpus):
    gpt.prepare()
    splits = documents(gpt)
    assert [len(texts) for texts in splits.values()] == [1350, 75, 75]
    assert sorted(text for texts in splits.values() for text in texts) == sorted(
        p.read_text() for p in corpus.iterdir()
    )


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
    assert "is no file or folder" in gpt.prepare("--corpus", "climbmx", status=1).stderr


def test_climbmix_downloads_fails_loudly_and_resumes(gpt, corpus):
    texts = [path.read_text() for path in sorted(corpus.iterdir())]
    shards = shards_of(texts)
    with Hub(dict(list(shards.items())[:5])) as hub:
        gpt.env |= {"HF_ENDPOINT": hub.url, "AUTORESEARCH_CORPUS": "climbmix"}
        failure = gpt.prepare(status=1).stderr
        hub.shards = shards
        gpt.prepare()

    assert "Could not download shard_00005.parquet" in failure
    assert "`embedded` (no download), a file or folder" in failure
    assert "Traceback" not in failure
    assert len(hub.downloads) == 12
    assert documents(gpt) == {"train": texts[:1000], "val": texts[1000:1100], "holdout": texts[1100:1200]}
