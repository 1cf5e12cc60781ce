"""A corpus as people have it: each format gives the same documents."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow
import pytest
from hub_mock import shard

from autoresearch.harness.documents import documents_in
from autoresearch.harness.profile import HarnessError

TEXTS = ['One, "quoted"\nand broken.', "Grüße\u2028aus 東京", "x" * 200_000]
RECORDS = [{"id": number, "meta": [number] if number else "mixed", "text": text} for number, text in enumerate(TEXTS)]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def table(delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("id", "Text"), *enumerate(TEXTS)])
    return text.getvalue()


def zstd(data):
    sink = pyarrow.BufferOutputStream()
    with pyarrow.CompressedOutputStream(sink, "zstd") as stream:
        stream.write(data)
    return sink.getvalue().to_pybytes()


FILES = {
    "a.jsonl": LINES.encode(),
    "windows.jsonl": (LINES + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "a.jsonl.gz": gzip.compress(LINES.encode(), mtime=0),
    "a.json.zst": zstd(LINES.encode()),
    "a.ndjson.xz": lzma.compress(LINES.encode()),
    "in-disguise.txt": LINES.encode(),
    "list.json": json.dumps(RECORDS, indent=2).encode(),
    "a.csv": table(",").encode(),
    "titled.csv": ("sep=,\nMy export,\n\n" + table(",")).encode(),
    "one-column.csv": "".join(f'"{text}"\n' for text in ["text", *(t.replace('"', '""') for t in TEXTS)]).encode(),
    "excel.CSV": table(";").encode("utf-8-sig"),
    "wide.tsv": table("\t").encode("utf-16"),
    "a.csv.bz2": bz2.compress(table(",").encode()),
    "a.parquet": shard(TEXTS),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_texts(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert list(documents_in(tmp_path / name)) == TEXTS


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", b'{"title": "a", "body": "b"}\n', "only title, body. Name the one"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "Line 2 of"),
        ("a.jsonl", b'{"text": [{"role": "user"}]}\n', "does not hold plain text"),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)[:60], "cannot be read as gz"),
    ],
)
def test_a_table_is_never_taken_for_prose(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(HarnessError, match=message):
        list(documents_in(tmp_path / name))


def test_the_column_can_be_named(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_CORPUS_COLUMN", "body")
    (tmp_path / "a.jsonl").write_text('{"text": "a", "body": "b"}\n')
    assert list(documents_in(tmp_path / "a.jsonl")) == ["b"]
