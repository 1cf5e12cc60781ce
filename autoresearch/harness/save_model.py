"""Save a good run in model/: its weights, vocabulary and code, a text sample, and a script that loads them."""

import json
import shutil
from pathlib import Path

import numpy as np

from autoresearch.harness.profile import Profile
from autoresearch.harness.trainer import MODEL_FOLDER, Trainer
from autoresearch.harness.vocabulary import Vocabulary

SAMPLES, SAMPLE_TOKENS, TEMPERATURE = 4, 64, 0.8


def save_model(trainer: Trainer, vocabulary: Vocabulary, profile: Profile, seed: int) -> None:
    trainer.tell("save", path=str(weights := trainer.own_folder / "weights.pt"))
    obstacle = trainer.expect("saved").get("obstacle")
    if obstacle or weights.is_symlink() or not weights.is_file():
        print(f"No weights are saved, because {obstacle or 'train.py left none'}.")
        return
    sample = "\n\n-----\n\n".join(_samples(trainer, vocabulary, profile)) + "\n"
    folder = trainer.script.with_name(MODEL_FOLDER)
    folder.mkdir(exist_ok=True)
    try:
        shutil.move(weights, folder / "weights.pt")
    except OSError:
        (folder / "weights.pt").unlink(missing_ok=True)  # a partial file would only keep the disk full
        raise
    shutil.copyfile(trainer.script, folder / "train.py")
    shutil.copyfile(Path(__file__).with_name("standalone.py"), folder / "load.py")
    sizes = {"seed": seed, "context": profile.context, "vocab_size": profile.vocab_size}
    sizes |= {"base_depth": profile.depth, "base_width": profile.width, "base_head_size": profile.head_size}
    (folder / "task.json").write_text(json.dumps(sizes))
    (folder / "vocabulary.json").write_text(vocabulary.to_json())
    (folder / "sample.txt").write_text(sample, "utf-8")


def _samples(trainer: Trainer, vocabulary: Vocabulary, profile: Profile) -> list[str]:
    """Generate sample texts from the model. The batches have the evaluation's shape, which is already compiled."""
    chance, length = np.random.default_rng(0), min(SAMPLE_TOKENS, profile.context - 1)
    rows = np.full((profile.eval_rows, profile.context), vocabulary.start_token, np.uint16)
    for position in range(length):
        logits = trainer.answer(rows, np.full(len(rows), position))[1][:, : len(vocabulary.tokens)]
        rows[:, position + 1] = np.argmax(logits / TEMPERATURE + chance.gumbel(size=logits.shape), axis=1)
    spelled = (b"".join(vocabulary.tokens[token] for token in row[1 : length + 1]) for row in rows[:SAMPLES])
    return [text.decode(errors="replace") for text in spelled]
