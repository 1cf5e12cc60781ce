"""What prepare.py is built from: the corpus, its tokens, the referee and its probes."""
