"""List the machine's GPUs with their vendor's tool, and choose the build of torch that can drive them.

The installer reads this before anything is installed, so it uses the standard library alone.
"""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from typing import Literal

BUILDS_URL = "https://download.pytorch.org/whl"
DEFAULT_BUILD = "cu13"  # what a plain `pip install torch` gives on Linux
AMD_BUILD = "rocm7.2"
ANSWER_SECONDS = 30
# In order of preference: the oldest driver, and the lowest and highest compute capability, that each build supports.
CUDA_BUILDS = {DEFAULT_BUILD: (580, 7.5, 99.0), "cu126": (525, 5.0, 9.0), "cu128": (570, 7.5, 12.0)}
REMARK = re.compile(r"WARNING|Unable to|No devices")  # nvidia-smi prints these among its rows


class DriverError(Exception):
    """The vendor's tool is installed, but cannot list the cards."""


@dataclass(frozen=True)
class Card:
    """One GPU. What its vendor's tool does not say is left empty."""

    vendor: Literal["NVIDIA", "AMD"]
    name: str
    memory: str = ""
    uuid: str = ""
    driver: str = ""
    capability: float | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.name, self.memory, self.driver and f"driver {self.driver}"]))


def list_cards() -> list[Card]:
    """Return the machine's GPUs. Raise DriverError if there may be a card that cannot be reached."""
    return _nvidia_cards() or _amd_cards()


def working_cards() -> list[Card]:
    try:
        return list_cards()
    except DriverError:
        return []


def torch_builds(cards: list[Card]) -> list[str]:
    """Return the builds of torch that can drive all of the cards, the best first."""
    if any(card.vendor == "AMD" for card in cards):
        return [AMD_BUILD]
    return [build for build in CUDA_BUILDS if all(_supports(build, card) for card in cards)]


def pip_arguments(build: str) -> list[str]:
    index = [] if build == DEFAULT_BUILD else ["--index-url", f"{BUILDS_URL}/{build}"]
    return ["torch>=2.11", *index]


def build_of(cuda: str | None, hip: str | None) -> str:
    """Name a build of torch from the values in `torch.version`. Builds with the same requirements share a name."""
    if hip:
        return AMD_BUILD
    if not cuda:
        return "cpu"
    major, minor = map(int, cuda.split(".")[:2])
    if major >= 13:
        return DEFAULT_BUILD
    return "cu126" if minor < 8 else "cu128"


def _supports(build: str, card: Card) -> bool:
    oldest_driver, lowest, highest = CUDA_BUILDS[build]
    driver = re.match(r"\d+", card.driver)
    if driver and int(driver[0]) < oldest_driver:
        return False
    return card.capability is None or lowest <= card.capability <= highest


def _nvidia_cards() -> list[Card]:
    if not shutil.which("nvidia-smi"):
        return []
    cards = []
    try:
        rows = _query("name,memory.total,uuid,driver_version,compute_cap")
    except DriverError as error:
        if error.__cause__:  # it hung or did not start, and would again
            raise
        # Drivers before 510 refuse the last field.
        rows = _query("name,memory.total,uuid,driver_version")
    for row in rows:
        name, memory, uuid, driver, capability = [*row, "", "", "", ""][:5]
        cards.append(Card("NVIDIA", name, memory, uuid, driver, _number(capability)))
    return cards


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:  # such as [N/A]
        return None


def _query(fields: str) -> list[list[str]]:
    try:
        listing = _output_of("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader")
    except DriverError as error:
        if "No devices were found" in str(error):
            return []
        raise
    return [line.split(", ") for line in listing.splitlines() if line.strip() and not REMARK.match(line)]


def _amd_cards() -> list[Card]:
    if not shutil.which("rocm-smi"):
        return []
    try:
        output = _output_of("rocm-smi", "--showproductname", "--json")
        listing, _ = json.JSONDecoder().raw_decode(output, output.index("{"))  # warnings may stand around it
    except (DriverError, ValueError):  # desktops install it for their system monitor, with or without a card
        return []
    cards = []
    for key, fields in listing.items():
        if key.startswith("card"):
            by_lower_name = {name.lower(): value for name, value in fields.items()}
            cards.append(Card("AMD", by_lower_name.get("card series") or "an AMD GPU"))
    return cards


def _output_of(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=ANSWER_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise DriverError(f"{command[0]} does not answer within {ANSWER_SECONDS} s") from error
    except OSError as error:
        raise DriverError(f"{command[0]} fails: {error}") from error
    if done.returncode:
        said = " ".join((done.stdout + done.stderr).split())[:200].rstrip(".")
        raise DriverError(f"{command[0]} fails: {said or f'exit status {done.returncode}'}")
    return done.stdout
