"""The first download: its size, the disk, the token, and what is spared."""

import gzip
import json
import re

import pytest
from hub_mock import NAMES, Hub, shards_of
from llm_mock import Edit, Fault, use_api

TOKEN = "hf_dummy0123456789"


@pytest.fixture
def hub(gpt, corpus):
    with Hub(shards_of([path.read_text() for path in sorted(corpus.iterdir())])) as hub:
        gpt.env |= {"HF_ENDPOINT": hub.url, "AUTORESEARCH_CORPUS": "climbmix"}
        yield hub


def test_the_size_comes_first_and_the_token_reaches_only_setup(gpt, hub):
    hub.token = gpt.env["HF_TOKEN"] = TOKEN
    gpt.configure(run='test -z "$HF_TOKEN" && echo val_bpb: 1', check=None)
    done = gpt.cli("run", "--agent", "tuner", "--max-experiments", 0)

    size = sum(map(len, hub.shards.values())) / 1e6
    assert done.stdout.count(f"To download: {size:.1f} MB of climbmix") == 1
    log = (gpt.root / ".autoresearch/setup.log").read_text()
    assert log.index("To download") < log.index("Downloading 1 of 12") < log.index("Downloading 12 of 12: 100%")


def test_a_disk_without_room_is_refused_before_the_download(gpt, hub):
    hub.claimed_size = 10**15
    assert "Free some space, or move the cache" in gpt.prepare(status=1).stderr
    assert not hub.downloads


@pytest.mark.parametrize(("status", "cause"), [(429, "limits downloads by address"), (403, "403 Forbidden")])
def test_a_refusal_shows_its_real_cause(gpt, hub, status, cause):
    hub.token, hub.refusal = TOKEN, status
    refusal = gpt.prepare(status=1).stderr.partition("Could not download")[2]
    assert cause in refusal
    assert "HF_TOKEN" in refusal
    assert "connection" not in refusal


def test_upstreams_shards_are_reused(gpt, hub):
    upstream = gpt.home / ".cache/autoresearch/data"
    upstream.mkdir(parents=True)
    for name in NAMES[:-1]:
        (upstream / name).write_bytes(hub.shards[name])
    gpt.prepare()
    assert [path.rpartition("/")[2] for path in hub.downloads] == NAMES[-1:]


def test_nothing_is_downloaded_for_a_login_that_is_refused(gpt, hub, mock):
    use_api(gpt, mock)
    mock.play(Fault("401"))
    assert "Set OPENAI_API_KEY" in gpt.cli("run", status=2).stderr
    assert "not downloaded until the agent works" in gpt.cli("doctor", "--edit", status=2).stdout
    assert "Set OPENAI_API_KEY" in gpt.cli("doctor", status=2).stdout
    assert not hub.downloads

    mock.play(Edit("trial.py", "ANSWER = 41", "ANSWER = 42"))
    gpt.configure(run="echo val_bpb: 1", check=None)
    assert "is accepted" in gpt.cli("run", "--max-experiments", 0).stdout
    assert len(hub.downloads) == 12


def test_a_data_set_by_its_name(gpt, hub, corpus):
    lines = "".join(json.dumps({"id": 1, "text": path.read_text()}) + "\n" for path in sorted(corpus.iterdir()))
    hub.shards = {f"{name}.jsonl.gz": gzip.compress(lines.encode()) for name in ("a/train", "a/test", "b/train")}
    assert "Name one, as in some/texts/a." in gpt.prepare("--corpus", "some/texts", status=1).stderr
    gpt.env["AUTORESEARCH_CORPUS"] = "some/texts/a"
    from_the_hub = re.search(r"Ready: \S+ tokens", gpt.prepare().stdout)[0]
    assert [path.rpartition("main/")[2] for path in hub.downloads] == ["a/train.jsonl.gz"]
    assert from_the_hub in gpt.prepare("--corpus", corpus).stdout
    hub.shards = {}
    assert "val_bpb" in gpt.prepare("run").stdout
