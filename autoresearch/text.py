"""Bytes to text, for every file that a person or a program may have saved."""

import webencodings


def decode(data: bytes) -> str:
    """By its byte order mark, or else as UTF-8. A stray byte is replaced, and spoils nothing around it."""
    text: str = webencodings.decode(data, webencodings.UTF8, errors="replace")[0]
    return text
