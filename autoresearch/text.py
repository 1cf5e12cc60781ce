"""Convert between bytes and text, for every file that a person or a program may have saved.

A file is read by its byte order mark, or else as UTF-8. No encoding is guessed.
"""

import codecs
import re

import webencodings

BYTE_ORDER_MARK = "\ufeff"
FIRST_ESCAPE = 0xDC00
ESCAPE = re.compile("([\udc00-\udcff])")


def decode(data: bytes) -> str:
    """Decode text that is only read. An invalid byte is replaced, and spoils nothing around it."""
    return _decode(data, "replace")[0]


def decode_exactly(data: bytes) -> str:
    """Decode text that is compared or written back. An invalid byte becomes an escape, which `encode_like` restores."""
    return _decode(data, "autoresearch.escape")[0]


def encoding_of(data: bytes) -> str:
    """Return the codec that `decode` uses for these bytes. That codec writes no byte order mark."""
    return _decode(data, "replace")[1]


def encode_like(text: str, original: bytes) -> bytes:
    """Encode text in the original's encoding, with its byte order mark if it has one."""
    encoding = encoding_of(original)
    encoded = bytearray()
    if original.startswith(BYTE_ORDER_MARK.encode(encoding)):
        encoded += BYTE_ORDER_MARK.encode(encoding)
    for piece in ESCAPE.split(text):
        if ESCAPE.fullmatch(piece):
            encoded.append(ord(piece) - FIRST_ESCAPE)
        else:
            encoded += piece.encode(encoding)
    return bytes(encoded)


def with_unix_line_ends(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _decode(data: bytes, errors: str) -> tuple[str, str]:
    text, encoding = webencodings.decode(data, webencodings.UTF8, errors)
    return text, encoding.codec_info.name


def _escape(error: UnicodeError) -> tuple[str, int]:
    """Escape invalid bytes as `surrogateescape` does, but also those under 128, which broken UTF-16 has."""
    assert isinstance(error, UnicodeDecodeError)
    stray = error.object[error.start : error.end]
    return "".join(chr(FIRST_ESCAPE + byte) for byte in stray), error.end


codecs.register_error("autoresearch.escape", _escape)
