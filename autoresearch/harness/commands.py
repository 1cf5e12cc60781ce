"""The command line of prepare.py: its options, and its commands `run`, `holdout`, `trial`, `build` and `check`."""

import argparse
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from autoresearch.harness.compile_cache import has_kernels
from autoresearch.harness.corpus import CHOICES, open_corpus
from autoresearch.harness.dataset import Dataset
from autoresearch.harness.device import SMALL_CUDA, compiling_card, detect_profile
from autoresearch.harness.hub import DownloadError
from autoresearch.harness.kernels import choice
from autoresearch.harness.profile import HarnessError, Profile
from autoresearch.harness.referee import compile_ahead, referee, time_the_start
from autoresearch.harness.set_up import set_up
from autoresearch.harness.trainer import CrowdedError, cause_of, secrets_beside, start_trainer
from autoresearch.process.handover import STANDBY_FLAG, Handover
from autoresearch.process.setup_protocol import NOTE, STOPPED_EARLY

COMMANDS = """\
  (none)   prepare the data and choose the kernels, once; it resumes if it is cut off
  run      train with train.py, and print val_bpb
  holdout  the same, scored on text that `run` never uses
  trial    the first tenth of a run: its speed, memory and loss, with no score
  build    compile the kernels of train.py ahead of its run, without running any
  check    try train.py for a few seconds, at a tiny size on CPU"""
CHOSEN_BECAUSE = {
    "cpu": "No GPU is in sight, so this is the small CPU task.",
    SMALL_CUDA: "This card gets the task for small cards. AUTORESEARCH_DEVICE=cuda chooses the H100's.",
}
TRIAL_SHARE = 0.1
TRIAL_WARNING = (
    "feedback: This was only the first tenth of a run. It shows speed, memory, crashes and divergence. "
    "Short runs do not rank sizes or schedules: a larger model or batch starts behind, and may still win."
)


def main(script: Path, profiles: Mapping[str, Profile], trial: Profile) -> None:
    """Run the command that prepare.py was given. `trial` is the tiny profile on which `check` tries an edit."""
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

    def kernels(text: str) -> str:
        if text not in ("auto", "plain"):
            raise argparse.ArgumentTypeError(f"{text!r} is neither auto nor plain")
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
        ("--kernels", "AUTORESEARCH_KERNELS", kernels, "auto, for those that are fastest on this card, or plain"),
        ("--seconds", "AUTORESEARCH_TRAIN_SECONDS", positive_number, "the training budget"),
        ("--tokens", "AUTORESEARCH_TRAIN_TOKENS", positive_number, "a budget in tokens instead"),
        ("--seed", "AUTORESEARCH_SEED", seed, "for the weights and the order of the data"),
        ("--save-below", "AUTORESEARCH_TO_BEAT", float, "write model/ if val_bpb is under this; inf for always"),
    ]
    for flag, variable, kind, meaning in flags:
        parser.add_argument(flag, type=kind, default=os.environ.get(variable) or None, help=f"{meaning} [{variable}]")
    parser.add_argument(STANDBY_FLAG, action="store_true", help=argparse.SUPPRESS)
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
    if not options.device and name in CHOSEN_BECAUSE:
        print(NOTE, CHOSEN_BECAUSE[name])
    set_up(script, name, _with_options(profiles[name], options), chooses_kernels=options.kernels != "plain")


def _run(script: Path, profiles: Mapping[str, Profile], options: argparse.Namespace) -> None:
    if options.standby and secrets_beside(script):
        raise HarnessError(f"A run cannot be started ahead in a folder that holds {secrets_beside(script)[0]}.")
    try:
        metrics = _train(script, profiles, options, may_set_up_early=True)
    except CrowdedError:
        metrics = _train(script, profiles, options, may_set_up_early=False)
    print("---")
    for metric, value in metrics.items():
        print(f"{metric + ':':<19}{value:.6f}" if isinstance(value, float) else f"{metric + ':':<19}{value}")


def _train(
    script: Path, profiles: Mapping[str, Profile], options: argparse.Namespace, may_set_up_early: bool
) -> dict[str, float]:
    handover = Handover.from_environment() if options.standby else None
    if handover:  # beside a run there may be only one spare core, so import torch before the trainer does
        compiling_card(profiles[options.device or detect_profile(profiles)])
    with start_trainer(script, _secret_paths(options), "standby" if handover else "now") as trainer:
        name = options.device or detect_profile(profiles)
        if handover:
            trainer.wait_until_warm()
            handover.ready.touch()
            os.environ.update(handover.receive(handover.orders if may_set_up_early else handover.turn))
            trainer.release()
            options = _read_options(profiles)
        profile = _for_a_run(script, profiles[name], options)
        dataset = Dataset.of(open_corpus(profile.corpus), profile.vocab_size)
        if not dataset.manifest().digest:
            fix = f"Run `prepare.py --device {name} --corpus {shlex.quote(profile.corpus)}` first"
            raise HarnessError(f"The corpus {profile.corpus} is not prepared for {name}. {fix}.")
        if options.command == "trial":
            metrics = time_the_start(trainer, dataset, replace(profile, stop_at=TRIAL_SHARE), options.seed or 0)
            print(TRIAL_WARNING)
            return metrics

        def save_below() -> float | None:
            """Return the score to beat. A run that was set up early is told it only when it gets the device."""
            if handover:
                os.environ.update(handover.receive(handover.turn))
            score: float | None = _read_options(profiles).save_below
            return score

        split = "holdout" if options.command == "holdout" else "val"
        return referee(trainer, dataset, profile, options.seed or 0, split, save_below)


def _for_a_run(script: Path, profile: Profile, options: argparse.Namespace) -> Profile:
    profile = _with_options(profile, options)
    return profile if options.kernels == "plain" else choice.for_a_run(script, profile)


def _secret_paths(options: argparse.Namespace) -> list[Path]:
    return open_corpus(options.corpus).secret_paths if options.corpus else []


def _build(script: Path, profiles: Mapping[str, Profile], options: argparse.Namespace) -> None:
    """Compile the kernels of train.py in a dry run, and only print a failure.

    Code that fails in a dry run may still work in a real one, and `check` finds what is really broken.
    """
    if not has_kernels():
        print("No run here has compiled anything, so nothing is compiled ahead.")
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what is compiled by then is kept
    try:
        with start_trainer(script, _secret_paths(options), "dry") as trainer:
            compile_ahead(trainer, _for_a_run(script, profiles[options.device or detect_profile(profiles)], options))
        print("Its kernels are compiled.")
    except (HarnessError, OSError) as error:
        print(STOPPED_EARLY, cause_of(error))


def _check(script: Path, tiny: Profile) -> None:
    tiny = replace(tiny, spare_batches=1000)  # one honest step can be larger than this whole budget
    with tempfile.TemporaryDirectory() as temporary, start_trainer(script, []) as trainer:
        referee(trainer, Dataset.synthetic(Path(temporary), tiny), tiny, seed=0, split="val")
    print("The check passed: train.py trains and can be scored.")
