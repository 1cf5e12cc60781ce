"""prepare.py's command line."""

import argparse
import contextlib
import hashlib
import importlib.metadata
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from autoresearch.harness.compile_cache import has_kernels
from autoresearch.harness.corpus import CHOICES, Corpus, open_corpus
from autoresearch.harness.dataset import Dataset
from autoresearch.harness.device import SMALL_CUDA, check_machine, detect_profile
from autoresearch.harness.hub import DownloadError
from autoresearch.harness.profile import HarnessError, Profile
from autoresearch.harness.referee import compile_ahead, referee, time_the_start
from autoresearch.harness.trainer import Start, Trainer, confinement_obstacle, isolation_obstacle, secrets_beside
from autoresearch.process.announcement import FINGERPRINT, HELD_STATUS, HOLD_VARIABLE, NOTE, STANDBY_FLAG, is_ready_file
from autoresearch.process.places import cache_folder
from autoresearch.process.sandbox import CONFINE_VARIABLE

COMMANDS = """\
  (none)   prepare the data, once; it resumes if it is cut off
  run      train with train.py, and print val_bpb
  holdout  the same, scored on text that `run` never uses
  trial    the first tenth of a run: its speed, memory and loss, with no score
  build    compile the kernels of train.py ahead of its run, without running any
  check    try train.py for a few seconds, at a tiny size on CPU"""
CHOSEN_BECAUSE = {
    "cpu": "No GPU is in sight, so this is the small CPU task.",
    SMALL_CUDA: "This card gets the task for small cards. AUTORESEARCH_DEVICE=cuda chooses the H100's.",
}
STANDBY_POLL_SECONDS = 0.02
TRIAL_SHARE = 0.1
TRIAL_WARNING = (
    "feedback: This was only the first tenth of a run. It shows speed, memory, crashes and divergence. "
    "Short runs do not rank sizes or schedules: a larger model or batch starts behind, and may still win."
)
TOKENS_FOR_A_BYTE = 1.25  # bytes of tokens; compressed text gives about this much, and plain text less
KERNEL_BYTES = 10**9  # the compile cache can use more, and gives way when the disk runs short


def main(script: Path, profiles: Mapping[str, Profile], trial: Profile) -> None:
    """`trial` is the tiny size at which `check` tries an edit."""
    options = _read_options(profiles)
    try:
        if options.command == "check":
            _check(script, trial)
        elif options.command == "build":
            _build(script, profiles, options)
        elif options.command:
            _run(script, profiles, options)
        else:
            _prepare(script, profiles, options)
    except DownloadError as error:
        sys.exit(f"{error}\nRun this again to resume, or set AUTORESEARCH_CORPUS or --corpus to one of {CHOICES}.")
    except (HarnessError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _read_options(profiles: Mapping[str, Profile]) -> argparse.Namespace:
    parser = _parser(profiles)
    if any(word.startswith("--sec") for word in sys.argv):
        parser.set_defaults(tokens=None)  # a flag outranks a variable
    return parser.parse_args()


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
    parser.add_argument("command", nargs="?", choices=["run", "holdout", "trial", "build", "check"], help=COMMANDS)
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
    parser.add_argument(STANDBY_FLAG, type=Path, help=argparse.SUPPRESS)
    return parser


def _with_options(profile: Profile, options: argparse.Namespace) -> Profile:
    return replace(
        profile,
        corpus=options.corpus or profile.corpus,
        seconds=options.seconds or profile.seconds,
        tokens=int(options.tokens) if options.tokens else None,
    )


def _prepare(script: Path, profiles: Mapping[str, Profile], options: argparse.Namespace) -> None:
    name = options.device or detect_profile(profiles)
    profile = _with_options(profiles[name], options)
    check_machine(profile, script)
    if not options.device and name in CHOSEN_BECAUSE:
        print(NOTE, CHOSEN_BECAUSE[name])
    if obstacle := confinement_obstacle(script):
        print(NOTE, f"train.py can read the validation text, because {obstacle}.")
    elif os.environ.get(CONFINE_VARIABLE) != "false" and (obstacle := isolation_obstacle(script)):
        print(NOTE, f"train.py can leave weights in shared memory for a later run. It is not isolated: {obstacle}.")
    corpus = open_corpus(profile.corpus)
    dataset = Dataset.of(corpus, profile.vocab_size)
    _announce(corpus, dataset, profile)
    manifest = dataset.prepare(corpus, profile)
    budget = f"{profile.tokens:,} tokens" if profile.tokens else f"{profile.seconds:g} s"
    print(f"Ready: {manifest.tokens['train']:,} tokens of {corpus.name}. A run is {budget} on {name}.")
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
    print(
        f"{FINGERPRINT} {name}, {budget}, {corpus.name} {manifest.digest}, "
        f"harness {code.hexdigest()[:12]}, torch {importlib.metadata.version('torch')}"
    )


def _announce(corpus: Corpus, dataset: Dataset, profile: Profile) -> None:
    """Say what is about to be fetched, and check that the disk has room for all that will be written."""
    sizes = corpus.sizes()
    needed = sizes.to_download + (KERNEL_BYTES if profile.device == "cuda" else 0)
    if not dataset.manifest().digest:
        needed += max(0, round(TOKENS_FOR_A_BYTE * sizes.in_all) - 2 * sum(dataset.manifest().tokens.values()))
    cache = cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(cache).free
    if free < needed:
        raise HarnessError(
            f"The task needs {_size(needed)} more in {cache}, and only {_size(free)} is free. "
            "Free some space, or move the cache with AUTORESEARCH_CACHE."
        )
    if sizes.to_download:
        what = f"{_size(sizes.to_download)} of {corpus.name}"
        print(NOTE, f"To download: {what}. Prepared, it takes about {_size(needed)} in {cache}.", flush=True)
        if os.environ.get(HOLD_VARIABLE):
            sys.exit(HELD_STATUS)


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def _run(script: Path, profiles: Mapping[str, Profile], options: argparse.Namespace) -> None:
    if options.standby and secrets_beside(script):
        raise HarnessError(f"There can be no standby beside {secrets_beside(script)[0]}.")
    # The trainer starts before the device is known, so that it imports torch while we do.
    with _trainer(script, options, "standby" if options.standby else "now") as trainer:
        name = options.device or detect_profile(profiles)
        if options.standby:
            _wait_for_orders(options.standby)
            trainer.release()
            options = _read_options(profiles)
        profile = _with_options(profiles[name], options)
        dataset = Dataset.of(open_corpus(profile.corpus), profile.vocab_size)
        if not dataset.manifest().digest:
            fix = f"Run `prepare.py --device {name} --corpus {shlex.quote(profile.corpus)}` first"
            raise HarnessError(f"The corpus {profile.corpus} is not prepared for {name}. {fix}.")
        if options.command == "trial":
            metrics = time_the_start(trainer, dataset, replace(profile, stop_at=TRIAL_SHARE), options.seed or 0)
            print(TRIAL_WARNING)
        else:
            split = "holdout" if options.command == "holdout" else "val"
            metrics = referee(trainer, dataset, profile, options.seed or 0, split, options.save_below)
    print("---")
    for metric, value in metrics.items():
        print(f"{metric + ':':<19}{value:.6f}" if isinstance(value, float) else f"{metric + ':':<19}{value}")


@contextlib.contextmanager
def _trainer(script: Path, options: argparse.Namespace, start: Start) -> Iterator[Trainer]:
    secret_paths = open_corpus(options.corpus).secret_paths if options.corpus else []
    with (
        tempfile.TemporaryDirectory() as temporary,
        contextlib.closing(Trainer(script, secret_paths, Path(temporary), start)) as trainer,
    ):
        yield trainer


def _wait_for_orders(orders: Path) -> None:
    is_ready_file(orders).touch()
    while not orders.exists():
        time.sleep(STANDBY_POLL_SECONDS)
    os.environ.update(json.loads(orders.read_text()))


def _build(script: Path, profiles: Mapping[str, Profile], options: argparse.Namespace) -> None:
    """It never fails: code that cannot run dry may still run, and `check` finds what is broken."""
    if not has_kernels():
        print("No run here has compiled anything, so nothing is compiled ahead.")
        return
    try:
        with _trainer(script, options, "dry") as trainer:
            compile_ahead(trainer, _with_options(profiles[options.device or detect_profile(profiles)], options))
        print("Its kernels are compiled.")
    except (HarnessError, OSError) as error:
        print(f"Its run will have to compile the rest: {error}")


def _check(script: Path, trial: Profile) -> None:
    trial = replace(trial, spare_batches=1000)  # one honest step can be larger than this whole budget
    with (
        tempfile.TemporaryDirectory() as temporary,
        contextlib.closing(Trainer(script, [], Path(temporary))) as trainer,
    ):
        referee(trainer, Dataset.synthetic(Path(temporary), trial), trial, seed=0, split="val")
    print("The check passed: train.py trains and can be scored.")
