"""Propose an edit, train, score, keep or revert: all night."""
