"""Holds the clock and the validation tokens, and turns a trainer's logits into val_bpb."""

import math
import time
from dataclasses import asdict
from typing import Any

import psutil

from autoresearch.harness.dataset import Dataset
from autoresearch.harness.keepsake import save_model
from autoresearch.harness.probes import Examination, RefusalError
from autoresearch.harness.profile import HarnessError, Profile
from autoresearch.harness.trainer import ANSWER_SECONDS, Trainer

SETUP_SECONDS = 600
H100_FLOPS = 989.5e12  # MFU is counted against this on every device, as upstream counts it


def referee(
    trainer: Trainer, dataset: Dataset, profile: Profile, seed: int, split: str, save_below: float | None = None
) -> dict[str, float]:
    launched = time.monotonic() - (time.time() - psutil.Process().create_time())
    trainer.tell("briefing", profile=asdict(profile), seed=seed)
    rows = dataset.rows_to_score(split, profile)
    byte_count = int(dataset.vocabulary().byte_counts()[rows[:, 1:]].sum())
    started = _start_clock(trainer, dataset)
    work = _await_submission(trainer, profile)
    submitted = time.monotonic()
    examination = Examination(trainer, rows, profile.eval_rows)
    try:
        val_bpb = examination.total_nats() / (math.log(2) * byte_count)
        if save_below is not None and val_bpb < save_below:
            save_model(trainer, dataset.vocabulary(), profile, seed)
        trainer.tell("finish")
        peak_bytes = trainer.expect("finished", ANSWER_SECONDS)["peak_bytes"]
    except TimeoutError:
        raise HarnessError(f"The evaluation gave no answer for {ANSWER_SECONDS} s.") from None
    scored = time.monotonic()
    trainer.close()
    return {
        "val_bpb": val_bpb,
        "training_seconds": submitted - started,
        "total_seconds": time.monotonic() - launched,
        "startup_seconds": started - launched,
        "eval_seconds": scored - submitted,
        "peak_vram_mb": peak_bytes / 2**20,
        "mfu_percent": 100 * work["flops"] / (submitted - started) / H100_FLOPS,
        "tokens_per_second": work["tokens"] / (submitted - started),
        "total_tokens_M": work["tokens"] / 1e6,
        "num_steps": work["steps"],
        "num_params_M": work["parameters"] / 1e6,
        **examination.readings,
    }


def _start_clock(trainer: Trainer, dataset: Dataset) -> float:
    with dataset.path("train").open("rb") as tokens:
        while tokens.read(2**24):  # into the page cache while the trainer compiles, so that no step waits for the disk
            pass
        try:
            trainer.expect("start", SETUP_SECONDS)
        except TimeoutError:
            raise RefusalError("clock", f"the set-up before task.steps() took over {SETUP_SECONDS} s.") from None
        trainer.cache.mark_start()
        started = time.monotonic()
        trainer.channel.send_file(tokens.fileno())
    return started


def _await_submission(trainer: Trainer, profile: Profile) -> dict[str, Any]:
    allowed = None if profile.tokens else 1.01 * profile.seconds + 1
    try:
        return trainer.expect("submit", allowed)
    except TimeoutError:
        raise RefusalError(
            "clock",
            f"training went on past its budget of {profile.seconds:g} s. "
            "Train only inside the loop over task.steps(), in steps much shorter than the budget.",
        ) from None
