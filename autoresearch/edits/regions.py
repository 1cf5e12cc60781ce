"""Find the regions of a file that are marked by `autoresearch: begin` and `end`, or by EVOLVE-BLOCK markers."""

import re

MARKER = re.compile(
    r"^.*(?:(?:autoresearch: *begin|EVOLVE-BLOCK-START)\b *([\w-]*)|autoresearch: *end|EVOLVE-BLOCK-END).*$", re.M
)
OUTSIDE = ""


def split_regions(text: str) -> dict[str, str]:
    """Return the text of each marked region by its name. All other text, including the markers, is under the key ""."""
    parts = {OUTSIDE: ""}
    name = OUTSIDE
    position = 0
    for marker in MARKER.finditer(text) if _has_markers(text) else []:
        parts[name] = parts.get(name, "") + text[position : marker.start()]
        parts[OUTSIDE] += marker[0]
        name = _region_after(marker)
        position = marker.end()
    parts[name] = parts.get(name, "") + text[position:]
    return parts


def changed_regions(old: str, new: str) -> list[str]:
    if not _has_markers(old) and not _has_markers(new):
        return [OUTSIDE] * (old != new)
    before = split_regions(old)
    after = split_regions(new)
    return [name for name in before | after if before.get(name) != after.get(name)]


def region_at(text: str, position: int) -> str:
    name = OUTSIDE
    if _has_markers(text):
        for marker in MARKER.finditer(text, 0, position):
            name = _region_after(marker)
    return name


def _has_markers(text: str) -> bool:
    return "autoresearch:" in text or "EVOLVE-" in text  # far quicker than the pattern


def _region_after(marker: re.Match[str]) -> str:
    if marker[1] is None:
        return OUTSIDE
    return marker[1] or "unnamed"
