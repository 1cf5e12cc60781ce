"""prepare.py's command line."""

import argparse
import contextlib
import hashlib
import importlib.metadata
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from autoresearch.harness.corpus import CHOICES, open_corpus
from autoresearch.harness.dataset import Dataset
from autoresearch.harness.profile import HarnessError, Profile, detect_device
from autoresearch.harness.referee import referee
from autoresearch.harness.trainer import Trainer

COMMANDS = """\
  (none)   prepare the data, once; it resumes if it is cut off
  run      train with train.py, and print val_bpb
  holdout  the same, scored on text that `run` never uses
  check    try train.py for a few seconds, at a tiny size on CPU"""


def main(script: Path, profiles: Mapping[str, Profile], trial: Profile) -> None:
    parser = _parser(profiles)
    options = parser.parse_args()
    if any(word.startswith("--sec") for word in sys.argv):
        parser.set_defaults(tokens=None)  # a flag outranks a variable
        options = parser.parse_args()
    try:
        if options.command == "check":
            _check(script, trial)
        elif options.command:
            _run(script, profiles, options)
        else:
            _prepare(_choose(profiles, options))
    except (HarnessError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _parser(profiles: Mapping[str, Profile]) -> argparse.ArgumentParser:
    def device(text: str) -> str:
        if text not in profiles:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(profiles)}")
        return text

    def positive_number(text: str) -> float:
        if not 0 < float(text) < float("inf"):
            raise ValueError
        return float(text)

    def seed(text: str) -> int:
        return int(text) % 2**32

    parser = argparse.ArgumentParser(formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", nargs="?", choices=["run", "holdout", "check"], help=COMMANDS)
    flags: list[tuple[str, str, Callable[[str], object], str]] = [
        ("--corpus", "AUTORESEARCH_CORPUS", str, CHOICES),
        ("--device", "AUTORESEARCH_DEVICE", device, f"{', '.join(profiles)}; by default the best one here"),
        ("--seconds", "AUTORESEARCH_TRAIN_SECONDS", positive_number, "the training budget"),
        ("--tokens", "AUTORESEARCH_TRAIN_TOKENS", positive_number, "a budget in tokens instead"),
        ("--seed", "AUTORESEARCH_SEED", seed, "for the weights and the order of the data"),
        ("--save-below", "AUTORESEARCH_TO_BEAT", float, "write model/ if val_bpb is under this; inf for always"),
    ]
    for flag, variable, kind, meaning in flags:
        parser.add_argument(flag, type=kind, default=os.environ.get(variable) or None, help=f"{meaning} [{variable}]")
    return parser


def _choose(profiles: Mapping[str, Profile], options: argparse.Namespace) -> Profile:
    profile = profiles[options.device or detect_device()]
    return replace(
        profile,
        corpus=options.corpus or profile.corpus,
        seconds=options.seconds or profile.seconds,
        tokens=int(options.tokens) if options.tokens else None,
    )


def _prepare(profile: Profile) -> None:
    corpus = open_corpus(profile.corpus)
    dataset = Dataset.of(corpus, profile.vocab_size)
    manifest = dataset.prepare(corpus, profile)
    budget = f"{profile.tokens:,} tokens" if profile.tokens else f"{profile.seconds:g} s"
    print(f"Ready: {manifest.tokens['train']:,} tokens of {corpus.name}. A run is {budget} on {profile.device}.")
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
    print(
        f"fingerprint: {profile.device}, {budget}, {corpus.name} {manifest.digest}, "
        f"harness {code.hexdigest()[:12]}, torch {importlib.metadata.version('torch')}"
    )


def _run(script: Path, profiles: Mapping[str, Profile], options: argparse.Namespace) -> None:
    # The trainer starts before the device is known, so that it imports torch while we do.
    secret_paths = open_corpus(options.corpus).secret_paths if options.corpus else []
    with tempfile.TemporaryDirectory() as temporary:
        with contextlib.closing(Trainer(script, secret_paths, Path(temporary))) as trainer:
            profile = _choose(profiles, options)
            dataset = Dataset.of(open_corpus(profile.corpus), profile.vocab_size)
            if not dataset.manifest().digest:
                fix = f"Run `prepare.py --device {profile.device} --corpus {shlex.quote(profile.corpus)}` first"
                raise HarnessError(f"The corpus {profile.corpus} is not prepared for {profile.device}. {fix}.")
            split = "holdout" if options.command == "holdout" else "val"
            metrics = referee(trainer, dataset, profile, options.seed or 0, split, options.save_below)
        print("---")
        for name, value in metrics.items():
            print(f"{name + ':':<19}{value:.6f}" if isinstance(value, float) else f"{name + ':':<19}{value}")


def _check(script: Path, trial: Profile) -> None:
    with (
        tempfile.TemporaryDirectory() as temporary,
        contextlib.closing(Trainer(script, [], Path(temporary))) as trainer,
    ):
        referee(trainer, Dataset.synthetic(Path(temporary), trial), trial, seed=0, split="val")
    print("The check passed: train.py trains and can be scored.")
