"""The parts of a file that its author has marked."""

import re

MARKER = re.compile(
    r"^.*(?:(?:autoresearch: *begin|EVOLVE-BLOCK-START)\b *([\w-]*)|autoresearch: *end|EVOLVE-BLOCK-END).*$", re.M
)


def split_regions(text: str) -> dict[str, str]:
    """The text of each marked region by its name, and under "" all the rest, with the markers."""
    parts, name, position = {"": ""}, "", 0
    for marker in MARKER.finditer(text):
        parts[name] = parts.get(name, "") + text[position : marker.start()]
        parts[""] += marker[0]
        name, position = "" if marker[1] is None else marker[1] or "unnamed", marker.end()
    parts[name] = parts.get(name, "") + text[position:]
    return parts


def region_at(text: str, position: int) -> str:
    markers = list(MARKER.finditer(text, 0, position)) if "autoresearch:" in text or "EVOLVE-" in text else []
    return "" if not markers or markers[-1][1] is None else markers[-1][1] or "unnamed"
