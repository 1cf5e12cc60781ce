"""The referee, which holds the clock and all the tokens, and turns a trainer's logits into val_bpb."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from autoresearch.harness.clock import SETUP_SECONDS, Clock
from autoresearch.harness.dataset import Dataset, Tokens
from autoresearch.harness.examination import Examination
from autoresearch.harness.loader import Loader
from autoresearch.harness.profile import HarnessError, Profile
from autoresearch.harness.save_model import save_model
from autoresearch.harness.trainer import ANSWER_SECONDS, Trainer, cause_of

NO_ANSWER = f"The evaluation gave no answer for {ANSWER_SECONDS} s."
REPEATING_PASSES = 1.05
H100_FLOPS = 989.5e12  # MFU is counted against this on every device, as upstream counts it


def referee(
    trainer: Trainer,
    dataset: Dataset,
    profile: Profile,
    seed: int,
    split: str,
    save_below: Callable[[], float | None] = lambda: None,
) -> dict[str, float]:
    trainer.tell("briefing", profile=asdict(profile), seed=seed)
    rows = dataset.rows_to_score(split, profile)
    byte_count = int(dataset.vocabulary().byte_counts()[rows[:, 1:]].sum())
    loader = Loader(_training_tokens(dataset), profile.context, seed)
    examination = Examination(trainer, rows, profile.eval_rows)
    clock = Clock(trainer, profile)
    clock.start()
    try:
        work = clock.deal(loader)
        submitted = time.monotonic()
        at_submission = examination.first_batch()
        answered = time.monotonic()
        trainer.make_way()
        val_bpb = examination.total_nats(at_submission) / (math.log(2) * byte_count)
        clock.check_first_answer(answered, examination.batch_seconds)
        peak_bytes = trainer.peak_bytes()
    except TimeoutError:
        raise HarnessError(NO_ANSWER) from None
    to_beat = save_below()
    try:
        if to_beat is not None and val_bpb < to_beat:
            save_model(trainer, dataset.vocabulary(), profile, seed)
        trainer.finish()
    except (HarnessError, OSError) as error:  # only the best runs save, and they must not be the ones to crash
        print(f"The score stands, but the model may not be saved: {cause_of(error)}")
    scored = time.monotonic()
    trainer.close()
    training_seconds = submitted - clock.started
    if (passes := clock.tokens / loader.tokens_in_a_pass) > REPEATING_PASSES:
        print(
            f"feedback: This run went {passes:.1f} times through the training text. From the second pass on, large "
            "tables learn it by heart, so the training loss falls while val_bpb rises. Try smaller tables, "
            "weight decay or dropout."
        )
    return {
        "val_bpb": val_bpb,
        "training_seconds": training_seconds,
        "total_seconds": time.monotonic() - trainer.launched,
        "startup_seconds": clock.started - trainer.launched,
        "eval_seconds": scored - submitted,
        **_speed_and_size(clock.tokens, training_seconds, work, peak_bytes),
        **examination.readings,
    }


def time_the_start(trainer: Trainer, dataset: Dataset, profile: Profile, seed: int) -> dict[str, float]:
    """Run a trial, and return its speed and memory. The model sees no validation text, and gets no score."""
    trainer.tell("briefing", profile=asdict(profile), seed=seed)
    loader = Loader(_training_tokens(dataset), profile.context, seed)
    clock = Clock(trainer, profile)
    clock.start()
    work = clock.deal(loader)
    training_seconds = time.monotonic() - clock.started
    try:
        trainer.answer(loader.take(profile.eval_rows)[:, :-1], np.zeros(profile.eval_rows, np.int64))
        peak_bytes = trainer.peak_bytes()
        trainer.finish()
    except TimeoutError:
        raise HarnessError(NO_ANSWER) from None
    return {
        "training_seconds": training_seconds,
        "startup_seconds": clock.started - trainer.launched,
        **_speed_and_size(clock.tokens, training_seconds, work, peak_bytes),
    }


def compile_ahead(trainer: Trainer, profile: Profile) -> None:
    """Let a dry run go as far as the start of the clock, by when it has compiled its kernels."""
    trainer.tell("briefing", profile=asdict(profile), seed=0)
    try:
        trainer.finish_set_up(SETUP_SECONDS)
    except TimeoutError:
        raise HarnessError(f"it took over {SETUP_SECONDS} s.") from None


def _speed_and_size(tokens: int, seconds: float, work: dict[str, Any], peak_bytes: int) -> dict[str, float]:
    return {
        "peak_vram_mb": peak_bytes / 2**20,
        "mfu_percent": 100 * work["flops_per_token"] * tokens / seconds / H100_FLOPS,
        "tokens_per_second": tokens / seconds,
        "total_tokens_M": tokens / 1e6,
        "num_steps": work["steps"],
        "num_params_M": work["parameters"] / 1e6,
    }


def _training_tokens(dataset: Dataset) -> Tokens:
    with dataset.path("train").open("rb") as file:
        while file.read(2**24):  # into the page cache while the trainer compiles, so that no step waits for the disk
            pass
    return np.memmap(dataset.path("train"), np.uint16, "r")
