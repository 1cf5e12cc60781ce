"""What prepare.py is built from: the corpus, its tokens, the referee and its probes."""

from autoresearch.process.optional_packages import NANOGPT, lack_of

if advice := lack_of(NANOGPT):
    raise SystemExit(advice)
