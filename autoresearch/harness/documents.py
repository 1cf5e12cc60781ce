"""The documents in one file of a corpus: prose, or the texts of a table's rows."""

import codecs
import csv
import io
import itertools
import json
import lzma
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from autoresearch.harness.profile import HarnessError
from autoresearch.process.setup_protocol import NOTE

COLUMN_VARIABLE = "AUTORESEARCH_CORPUS_COLUMN"
USUAL_COLUMNS = ("text", "content")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".lz4": "lz4", ".xz": "xz"}
OF_TABLES = (".parquet", ".arrow", ".jsonl", ".ndjson", ".json", ".csv", ".tsv")
LONGEST_DOCUMENT = 32_000  # characters; a longer file counts as several documents, so that one big file can be split
LARGEST_JSON = 2**29  # the most characters of JSON that are read in one piece
SAMPLED_ROWS = 100
MOST_TITLE_LINES = 5

Row = Mapping[str, Any]


def format_of(name: str) -> str:
    """Return the suffix that gives the file's format, ignoring any compression: `.jsonl` for `a.jsonl.gz`."""
    path = Path(name.lower())
    return (path.with_suffix("") if path.suffix in COMPRESSIONS else path).suffix


def documents_in(path: Path) -> Iterator[str]:
    import pyarrow

    try:
        if format_of(path.name) in (".parquet", ".arrow"):
            yield from _texts(path, _columnar_rows(path))
            return
        with _opened(path) as file:
            yield from _of_a_text_file(path, file)
    except UnicodeError:
        raise HarnessError(f"{path} is not UTF-8 text. Save it as UTF-8, or move it out of the corpus.") from None
    except (pyarrow.ArrowException, OSError, EOFError, lzma.LZMAError, csv.Error) as error:
        kind = path.suffix.lstrip(".") or "text"
        raise HarnessError(f"{path} cannot be read as {kind} ({error}). Replace or delete it.") from error


def holds_records(path: Path) -> bool:
    """Return whether the file may hold records, judging by its suffix or by whether it begins like JSON lines."""
    if path.suffix.lower() in COMPRESSIONS or path.suffix.lower() in OF_TABLES[1:]:
        return True
    if path.suffix == ".py":
        return False
    with path.open("rb") as file:
        return file.read(8).removeprefix(codecs.BOM_UTF8).startswith(b'{"')


def _opened(path: Path) -> IO[str]:
    import pyarrow

    compression = COMPRESSIONS.get(path.suffix.lower())
    raw = lzma.open(path) if compression == "xz" else pyarrow.input_stream(path, compression)  # noqa: SIM115
    file = io.BufferedReader(raw)
    opening = file.peek(4096)
    is_wide = opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if b"\0" in opening[:4096] and not is_wide:
        raise UnicodeError
    return io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig")


def _of_a_text_file(path: Path, file: IO[str]) -> Iterator[str]:
    kind = format_of(path.name)
    if kind in (".csv", ".tsv"):
        yield from _texts(path, _delimited_rows(file))
        return
    first = file.read(LONGEST_DOCUMENT)
    first += file.readline(LONGEST_DOCUMENT)
    is_json = kind in (".jsonl", ".ndjson", ".json")
    if is_json or (first.startswith('{"') and not first.endswith("\n")):
        first += file.readline(LARGEST_JSON)
    lines = itertools.chain(io.StringIO(first), file)
    if kind in (".jsonl", ".ndjson") or _is_a_line_of_json(first, is_json):
        yield from _texts(path, _json_rows(path, lines))
    elif is_json:
        yield from _of_one_json_value(path, first + file.read(LARGEST_JSON))
    else:
        yield first
        while document := file.read(LONGEST_DOCUMENT):
            yield document + file.readline(LONGEST_DOCUMENT)


def _is_a_line_of_json(text: str, is_json: bool) -> bool:
    line, _, rest = text.lstrip().partition("\n")
    try:
        return isinstance(json.loads(line), dict) and (bool(rest.strip()) or not is_json)
    except ValueError:
        return False


def _json_rows(path: Path, lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield _as_a_row(json.loads(line))
        except ValueError as error:
            raise HarnessError(f"Line {number} of {path} is no JSON ({error}). Mend or delete that line.") from error


def _of_one_json_value(path: Path, text: str) -> Iterator[str]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise HarnessError(f"{path} is no JSON, or over 500 MB ({error}). Save it as JSON lines.") from error
    if isinstance(value, dict) and not _named_column(value):
        value = next((inner for inner in value.values() if isinstance(inner, list) and len(inner) > SAMPLED_ROWS), None)
    if value is None:  # such as the settings that lie beside a data set
        print(NOTE, f"{path.name} holds no list of documents, so it is left out of the corpus.", flush=True)
    else:
        yield from _texts(path, map(_as_a_row, value if isinstance(value, list) else [value]))


def _as_a_row(value: Any) -> Row:
    return value if isinstance(value, dict) else {"text": value}


def _delimited_rows(file: IO[str]) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    lines = list(itertools.islice(file, MOST_TITLE_LINES))
    # A spreadsheet's export may have titles, of one cell each, above its header.
    widths = [len(re.findall(r"[^,\t;\s][^,\t;]*", line)) for line in lines]
    first_wide = next((number for number, width in enumerate(widths) if width > 1), 0)
    if lines and not _named_column([lines[0].strip('"\n')]):
        lines = lines[first_wide:]
    return csv.DictReader(itertools.chain(lines, file), delimiter=max(",\t;", key="".join(lines[:1]).count))


def _columnar_rows(path: Path) -> Iterator[Row]:
    import pyarrow.ipc
    import pyarrow.parquet

    if format_of(path.name) == ".parquet":
        file = pyarrow.parquet.ParquetFile(path)
        column = _named_column(file.schema_arrow.names)
        batches = file.iter_batches(1024, columns=[column] if column else None)
    else:
        batches = pyarrow.ipc.open_stream(path)  # as the `datasets` library saves them
    for batch in batches:
        yield from batch.to_pylist()


def _texts(path: Path, rows: Iterator[Row]) -> Iterator[str]:
    sample = list(itertools.islice(rows, SAMPLED_ROWS))
    column = _column(path, sample) if sample else ""
    for row in itertools.chain(sample, rows):
        text = row.get(column)
        if isinstance(text, bytes):
            text = text.decode()
        if text and isinstance(text, str):
            yield text.encode(errors="replace").decode()  # JSON can spell half of a character


def _named_column(names: Iterable[str]) -> str | None:
    wanted = [os.environ[COLUMN_VARIABLE]] if os.environ.get(COLUMN_VARIABLE) else USUAL_COLUMNS
    present = {str(name).strip().lower(): name for name in names}
    return next((present[name.lower()] for name in wanted if name.lower() in present), None)


def _column(path: Path, sample: list[Row]) -> str:
    """Return the column that holds the text: the one that the user named, or else one with a usual name.

    No other column is guessed, because a night of training on titles or links would be wasted.
    """
    names = list(dict.fromkeys(name for row in sample for name in row))
    column = _named_column(names)
    if column is None:
        wanted = os.environ.get(COLUMN_VARIABLE) or USUAL_COLUMNS[0]
        raise HarnessError(
            f"{path} has no column `{wanted}`, only {', '.join(map(str, names))[:300]}. "
            f"Name the one that holds the text with {COLUMN_VARIABLE}."
        )
    if not all(isinstance(row.get(column), str | bytes | None) for row in sample):
        raise HarnessError(f"The column `{column}` of {path} does not hold plain text. Save it as one string a row.")
    return column
