"""Numbers as tools print them, with thousands separators, as clock times and in units that come and go."""

import re
from dataclasses import dataclass

SEPARATORS = ",_'\u00a0\u202f"
MINUS = "\u2212"
NUMBER = (
    rf"[-+{MINUS}]?(?:(?:[1-9]\d{{0,2}}(?:[{SEPARATORS}]\d{{3}})+(?!\d)(?:\.\d+)?|\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    r"|(?i:nan|inf(?:inity)?)(?![^\W\d]))"
)
# 1:02.5, 1m2.5s and 1h 2min
DURATION = r"\d+(?::\d\d){1,2}(?:\.\d+)?|(?:\d+h ?)?\d+m(?:in)? ?\d+(?:\.\d+)?s\b|\d+h ?\d+m(?:in)?\b"
UNIT = r"(?:/?(?:[^\W\d_]|%)){1,14}"
VALUE = rf"(?:(?P<duration>{DURATION})|(?P<number>{NUMBER}))"
WHOLE = re.compile(rf"{VALUE} ?(?P<unit>{UNIT})?")
START = re.compile(rf"{VALUE}(?P<unit>{UNIT})?")
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d")
SPREAD = rf"[ \t]*(?:±|\+/?-)[ \t]*{NUMBER}"
NEXT_WORD = re.compile(rf"(?:{SPREAD}(?! ?%))?[ \t]*({UNIT})(?![\w/]|[ \t]*=)")

SECONDS = {
    name: seconds
    for names, seconds in {
        "ps": 1e-12,
        "ns nsec nanoseconds": 1e-9,
        "us µs μs usec microseconds": 1e-6,
        "ms msec millis milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "min mins minute minutes": 60.0,
        "h hour hours": 3600.0,
    }.items()
    for name in names.split()
}
# People also write these. In a tool's output, a lone `m` or `d` after a number may mean anything.
TYPED_SECONDS = SECONDS | {"m": 60.0, "hr": 3600.0, "hrs": 3600.0, "d": 86400.0, "day": 86400.0, "days": 86400.0}
DURATION_PART = re.compile(r"[\s,]*(?:and )?(\d+(?:\.\d*)?|\.\d+)\s*([^\W\d_]*)")
PREFIXES = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
SIZES = {unit.lower(): unit for unit in ("kB", "MB", "GB", "KiB", "MiB", "GiB")} | {"bytes": "B"}
COUNTED = ("", "%", "B", "b", "Hz", "hz", "ops", "FLOPS", "fps")
TIME_WORD = re.compile(
    r"(?:run|wall|cpu|user|real|exec|build|compile|train|step)?tim(?:es?|ing)|latency|duration|elapsed|wall(?:clock)?"
    r"|speed(?:up)?|throughput|bandwidth|ops|[kmg]?hz|[fqrt]ps|[kmgt]?flops|cycles|instructions|p\d\d"
)


@dataclass(frozen=True)
class Quantity:
    """A number, which may not be finite, and what was printed after it."""

    value: float
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.value:.14g} {self.unit}".strip()

    def to(self, unit: str) -> "Quantity":
        """Convert it to that unit. It stays as it is if the two units do not measure the same thing."""
        if unit == self.unit:
            return self
        if unit in TYPED_SECONDS and self.unit in SECONDS:
            return Quantity(float(f"{self.value * SECONDS[self.unit] / TYPED_SECONDS[unit]:.14g}"), unit)
        factor = 1.0
        for power, ours, theirs in zip((1, -1), self.unit.partition("/")[::2], unit.partition("/")[::2], strict=True):
            old, new = _meanings(ours), _meanings(theirs)
            base = next((base for base in old if base in new), None)
            if base is None:
                return self
            factor *= (old[base] / new[base]) ** power
        return Quantity(float(f"{self.value * factor:.14g}"), unit)


def read_whole(text: str) -> Quantity | None:
    """Read a text that holds only a quantity, so that any word after the number is its unit."""
    match = WHOLE.fullmatch(text)
    return _quantity(match) if match else None


def read_start(text: str, following: str = "") -> Quantity | None:
    """Read the quantity that `text` begins with. A known unit may stand apart from it, as in `3 ± 1 ms`."""
    if following.startswith(" ") and (spaced := re.match(DURATION, text + following)) and spaced.end() > len(text):
        text = spaced[0]
    match = START.match(text)
    if not match or (DECIMAL_COMMA.match(text) and "," not in match[0]):
        return None
    quantity = _quantity(match)
    word = NEXT_WORD.match(text[match.end() :] + following)
    if not quantity.unit and word and is_a_unit(word[1]):
        return Quantity(quantity.value, word[1])
    return quantity


def read_duration(text: str) -> tuple[float, str]:
    """Return the seconds that the text begins with, as in `2 hours 5 minutes` or `1m30.5s`, and the rest of the text.

    A bare number counts as seconds if it stands alone.
    """
    seconds = 0.0
    position = 0
    while part := DURATION_PART.match(text, position):
        if not part[2] and not position:
            return float(part[1]), text[part.end() :]
        if part[2].lower() not in TYPED_SECONDS:
            break
        seconds += float(part[1]) * TYPED_SECONDS[part[2].lower()]
        position = part.end()
    return seconds, text[position:]


def is_a_unit(word: str) -> bool:
    return "/" in word.strip("/") or any(base in (*COUNTED, "s") for base in _meanings(word))


def is_a_time(metric: str, unit: str) -> bool:
    """Guess whether a score is a time or a rate, by its unit or whole words of its name, or a timer's bare `mean`."""
    words = [word for word in _words(f"{metric} {unit}") if word != "min" or unit == word]
    is_bare = not unit and metric.lower().rpartition(".")[2] in ("mean", "median")
    return is_bare or any(word in SECONDS or TIME_WORD.fullmatch(word) for word in words if word != "h")


def seconds_in(metric: str, unit: str) -> float | None:
    """The seconds that one unit of this score stands for, if it is a plain duration."""
    if unit or not is_a_time(metric, unit):
        return SECONDS.get(unit)
    return SECONDS.get(unit_in_the_name(metric), 1.0)


def unit_in_the_name(name: str) -> str:
    """Return the unit that a name such as `latency_ms` or `peak_mb` spells out, or an empty string."""
    words = [SIZES.get(word, word) for word in _words(name) if word not in ("min", "h")]  # `min` may be a minimum
    return next((word for word in words if word in SECONDS or word in SIZES.values()), "")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _quantity(match: re.Match[str]) -> Quantity:
    if match["duration"]:
        parts = map(float, reversed(re.findall(r"[\d.]+", match["duration"])))
        last_place = 1 if match["duration"].endswith(("m", "min")) else 0
        return Quantity(round(sum(part * 60**place for place, part in enumerate(parts, last_place)), 9), "s")
    digits = re.sub(f"[{SEPARATORS}]", "", match["number"]).replace(MINUS, "-")
    return Quantity(float(digits), match["unit"] or "")


def _meanings(unit: str) -> dict[str, float]:
    """Return each base unit that this may be a multiple of, with the factor: `kB` is 1 `kB`, or 1,000 `B`."""
    if unit in SECONDS:
        return {"s": SECONDS[unit]}
    unit = re.sub("[Bb]ytes$", "B", unit)
    prefixed = {unit.removeprefix(prefix): size for prefix, size in PREFIXES.items() if unit.startswith(prefix)}
    return {unit: 1.0} | prefixed
