"""Decides from the history which run an experiment needs next, or what its verdict is. Nothing here does I/O."""
