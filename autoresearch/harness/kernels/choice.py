"""Choose the kernels for this card. Each is tried once, at set-up, and a session keeps the choice it began with."""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import re
import shlex
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from autoresearch.harness.dataset import Dataset
from autoresearch.harness.device import compiling_card, is_compiling_off
from autoresearch.harness.kernels import KERNELS, Kernel
from autoresearch.harness.profile import HarnessError, Profile
from autoresearch.harness.referee import time_the_start
from autoresearch.harness.trainer import cause_of, start_trainer
from autoresearch.process import gpus
from autoresearch.process.places import cache_folder
from autoresearch.process.setup_protocol import FINGERPRINT_VARIABLE, NOTE

LEAST_GAIN = 0.02
TIMED_SECONDS = 5.0
TIMED_SHARE = 0.1  # of the budget that the trainer is told of, so that a slow step is not taken for a hang
IN_THE_FINGERPRINT = re.compile(r", kernels (?P<names>\S+) on (?P<card>.+)$")


@dataclass(frozen=True)
class Verdict:
    """Whether one kernel is used on one card, and why."""

    is_used: bool
    reason: str


def choose(script: Path, profile: Profile, dataset: Dataset, secret_paths: list[Path]) -> str:
    """Try the kernels that have no verdict yet, and print every verdict.

    Return the end of the fingerprint's line, which names the chosen kernels and the card.
    """
    card = compiling_card(profile)
    if not card:
        return ""
    contest = Contest(script, profile, dataset, secret_paths)
    for kernel in KERNELS:
        verdict = _obstacle(kernel, script) or _stored(kernel, profile, card)
        if not verdict:
            try:
                verdict = contest.judge(kernel)
            except HarnessError as error:
                print(NOTE, f"No more kernels are tried, because train.py fails without them: {cause_of(error)}")
                break
            if "out of memory" not in verdict.reason:  # another process may have held it
                _store(verdict, kernel, profile, card)
        if verdict.is_used:
            contest.chosen.append(kernel.name)
        print(NOTE, f"The kernel {kernel.name} is {'used' if verdict.is_used else 'not used'}: {verdict.reason}")
    return f", kernels {'+'.join(contest.chosen)} on {card}" if contest.chosen else ""


def for_a_run(script: Path, profile: Profile) -> Profile:
    """Return the profile with the kernels chosen for this card, except those whose plain code has been edited."""
    card = compiling_card(profile)
    if not card:
        return profile
    if FINGERPRINT_VARIABLE in os.environ:
        line = IN_THE_FINGERPRINT.search(os.environ[FINGERPRINT_VARIABLE])
        chosen = [kernel for kernel in KERNELS if line and line["card"] == card and kernel.name in line["names"]]
    else:
        chosen = [kernel for kernel in KERNELS if (verdict := _stored(kernel, profile, card)) and verdict.is_used]
    names = [kernel.name for kernel in chosen if kernel.suits(script)]
    return replace(profile, kernels=names, given_up_kernels=[each.name for each in chosen if each.name not in names])


class Contest:
    """Times train.py's own steps, with the kernels chosen so far and with one more.

    Each timing runs in its own process, since a bad kernel can spoil a process, and two trainers may not fit the card.
    """

    def __init__(self, script: Path, profile: Profile, dataset: Dataset, secret_paths: list[Path]) -> None:
        self.chosen: list[str] = []
        self._script = script
        self._profile = replace(profile, seconds=TIMED_SECONDS / TIMED_SHARE, stop_at=TIMED_SHARE, tokens=None)
        self._dataset = dataset
        self._secret_paths = secret_paths
        self._latest: dict[tuple[str, ...], float] = {}  # the speed of each set of kernels

    def judge(self, kernel: Kernel) -> Verdict:
        """Time train.py with and without the kernel, and decide whether to use it.

        The order is without, with, with, without, so that a card that warms up favours neither side. The slower timing
        with the kernel has to beat the faster one without it, so that noise does not decide.
        """
        without = [self._latest.get(tuple(self.chosen)) or self._speed(self.chosen)]
        try:
            with_it = [self._speed([*self.chosen, kernel.name], checked=kernel.name)]
            if _gain(with_it, without) >= LEAST_GAIN:
                with_it.append(self._speed([*self.chosen, kernel.name]))
        except HarnessError as error:
            return Verdict(False, cause_of(error))
        if _gain(with_it, without) >= LEAST_GAIN:
            without.append(self._speed(self.chosen))
        gain = _gain(with_it, without)
        speeds = f"{min(with_it):,.0f} tokens/s with it, and {max(without):,.0f} without ({gain:+.1%})"
        if gain >= LEAST_GAIN:
            return Verdict(True, f"{speeds}.")
        return Verdict(False, f"{speeds}. It has to gain {LEAST_GAIN:.0%}.")

    def _speed(self, names: list[str], checked: str | None = None) -> float:
        print(f"Timing train.py with {' and '.join(names) or 'its plain code'}, once for this card.", flush=True)
        profile = replace(self._profile, kernels=names, checked_kernel=checked)
        with start_trainer(self._script, self._secret_paths, is_quiet=True) as trainer:
            speed = time_the_start(trainer, self._dataset, profile, seed=0)["tokens_per_second"]
        if not speed:
            raise HarnessError("train.py took no batch.")
        self._latest[tuple(names)] = speed
        return speed


def _gain(with_it: list[float], without: list[float]) -> float:
    return min(with_it) / max(without) - 1


def _obstacle(kernel: Kernel, script: Path) -> Verdict | None:
    """Return a verdict against the kernel if it cannot be tried now. The cause may go away, so this is not stored."""
    if not script.is_file() or not kernel.suits(script):
        return Verdict(False, f"train.py does not have the shipped `{kernel.replaces}`, which it stands in for.")
    if is_compiling_off(script):
        return Verdict(False, "train.py has COMPILE = False.")
    if not _version(kernel.package):
        command = shlex.join([sys.executable, "-m", "pip", "install", "--no-deps", kernel.package])
        return Verdict(False, f"it needs a package. To have it tried, run: {command}")
    return None


def _file(kernel: Kernel, profile: Profile, card: str) -> Path:
    """Return the file that stores the kernel's verdict.

    Its name hashes all that could change the verdict, except train.py, which changes every night.
    """
    shape = (profile.context, profile.vocab_size, profile.depth, profile.width, profile.head_size, profile.batch_tokens)
    drivers = sorted({each.driver for each in gpus.working_cards()})
    code = Path(__file__).with_name(f"{kernel.module_name}.py").read_text("utf-8")
    key = json.dumps([card, drivers, shape, [_version(name) for name in ("torch", "triton", kernel.package)], code])
    return cache_folder() / "kernels" / f"{kernel.name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"


def _stored(kernel: Kernel, profile: Profile, card: str) -> Verdict | None:
    with contextlib.suppress(OSError, ValueError, TypeError):  # there is none, or its writing was cut off
        return Verdict(**json.loads(_file(kernel, profile, card).read_text()))
    return None


def _store(verdict: Verdict, kernel: Kernel, profile: Profile, card: str) -> None:
    file = _file(kernel, profile, card)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(asdict(verdict)))


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None
