"""Bytes to text and back."""

import pytest

from autoresearch.commands.init.starters import add_strategy, strategy_template
from autoresearch.program.program import read
from autoresearch.text import decode, decode_exactly, encode_like


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"", ""),
        ("β → 😀".encode(), "β → 😀"),
        ("β".encode("utf-8-sig"), "β"),
        ("\ufeffβ 😀".encode("utf-16-le"), "β 😀"),
        ("\ufeffβ 😀".encode("utf-16-be"), "β 😀"),
        ("β caf".encode() + b"\xe9 \xe2\x86\x92", "β caf\ufffd →"),
        (b"\xff\xfea\x00\x00\xd8b\x00c", "a\ufffdb\ufffd"),
    ],
)
def test_a_stray_byte_spoils_nothing_and_is_written_back(data, text):
    assert decode(data) == text
    assert encode_like(decode_exactly(data), data) == data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_strategy_is_added_without_loss(tmp_path, encoding, line_end):
    path = tmp_path / "program.md"
    text = "---\nrun: größe\nstrategy: scope\n---\nGröße\n".replace("\n", line_end)
    path.write_bytes(text.encode(encoding))
    add_strategy(path, strategy_template("recommended"))
    assert read(path).keys["strategy"] == "recommended"
    assert path.read_bytes().startswith(f"---{line_end}run: größe{line_end}# strategy".encode(encoding))
    assert f"---{line_end}Größe{line_end}" in path.read_bytes().decode(encoding)
