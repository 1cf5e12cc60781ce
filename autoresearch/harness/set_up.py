"""`prepare.py` with no command: check the machine, prepare the data, and choose the kernels."""

import hashlib
import importlib.metadata
import os
import shutil
import sys
from pathlib import Path

from autoresearch.harness import bytecode
from autoresearch.harness.compile_cache import LARGEST_BYTES
from autoresearch.harness.corpus import Corpus, open_corpus
from autoresearch.harness.dataset import Dataset
from autoresearch.harness.device import check_machine
from autoresearch.harness.kernels import choice
from autoresearch.harness.profile import HarnessError, Profile
from autoresearch.harness.trainer import confinement_obstacle, isolation_obstacle
from autoresearch.process.isolation import not_isolated
from autoresearch.process.places import cache_folder
from autoresearch.process.sandbox import CONFINE_VARIABLE
from autoresearch.process.setup_protocol import FINGERPRINT, HELD_STATUS, HOLD_VARIABLE, NOTE

TOKENS_FOR_A_BYTE = 1.25  # bytes of tokens for each byte of the corpus: about this if it is compressed, else less


def set_up(script: Path, name: str, profile: Profile, chooses_kernels: bool) -> None:
    check_machine(profile, script)
    if obstacle := confinement_obstacle(script):
        print(NOTE, f"train.py can read the validation text, because {obstacle}.")
    elif CONFINE_VARIABLE not in os.environ and (obstacle := isolation_obstacle(script)):  # a runner says so itself
        print(NOTE, not_isolated(obstacle))
    corpus = open_corpus(profile.corpus)
    dataset = Dataset.of(corpus, profile.vocab_size)
    _announce(corpus, dataset, profile)
    manifest = dataset.prepare(corpus, profile)
    bytecode.write()
    kernels = choice.choose(script, profile, dataset, corpus.secret_paths) if chooses_kernels else ""
    budget = f"{profile.tokens:,} tokens" if profile.tokens else f"{profile.seconds:g} s"
    print(f"Ready: {manifest.tokens['train']:,} tokens of {corpus.name}. A run is {budget} on {name}.")
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
    print(
        f"{FINGERPRINT} {name}, {budget}, {corpus.name} {manifest.digest}, "
        f"harness {code.hexdigest()[:12]}, torch {importlib.metadata.version('torch')}{kernels}"
    )


def _announce(corpus: Corpus, dataset: Dataset, profile: Profile) -> None:
    """Say what is about to be fetched, and check that the disk has room for all that will be written."""
    sizes = corpus.sizes()
    needed = sizes.to_download + (LARGEST_BYTES if profile.device == "cuda" else 0)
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
