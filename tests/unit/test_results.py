"""Appending to a results.tsv that someone else has saved."""

from types import SimpleNamespace

import pytest

from autoresearch.history.values import Verdict
from autoresearch.record.results import Results

HEADER = "commit\tloss\tmemory_gb\tstatus\tdescription\n"
OLD = HEADER + "abcdef1\t2.000000\t0.0\tkeep\tcafé\n"
NEW = "1234abc\t1.000000\t0.0\tkeep\tβ₂ → 学习率\n"
HISTORY = SimpleNamespace(task=SimpleNamespace(metric="loss"))
EXPERIMENT = SimpleNamespace(
    commit="1234abcdef",
    branch_commit=None,
    score=1.0,
    runs=[],
    description="β₂ → 学习率",
    verdict=Verdict(status="keep", reason=""),
)


@pytest.mark.parametrize(
    ("saved", "added"),
    [
        (b"", (HEADER + NEW).encode()),
        (b"status\tloss\tcommit\n", b"keep\t1.000000\t1234abc\n"),
        (b"commit\tscore\tstatus\n", b"1234abc\t1.000000\tkeep\n"),
        (OLD.encode(), NEW.encode()),
        (OLD.encode("utf-8-sig"), NEW.encode()),
        (OLD.encode("cp1252"), NEW.encode()),
        (OLD.encode()[:-2], b"\n" + NEW.encode()),
        (("\ufeff" + OLD).encode("utf-16-be"), NEW.encode("utf-16-be")),
        (("\ufeff" + OLD).replace("\n", "\r\n").encode("utf-16-le"), NEW.replace("\n", "\r\n").encode("utf-16-le")),
        ("\ufeff".encode("utf-16-le"), (HEADER + NEW).encode("utf-16-le")),
    ],
)
def test_old_bytes_stay_and_the_new_row_is_whole(tmp_path, saved, added):
    results = Results(tmp_path / "results.tsv")
    results.path.write_bytes(saved)
    results.append(EXPERIMENT, HISTORY)
    assert results.path.read_bytes() == saved + added
    assert results.count(["1234abc"])["1234abc"] == 1
