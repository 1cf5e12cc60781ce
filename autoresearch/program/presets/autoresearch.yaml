about: Always improve the best, with one repair after a crash.
omits: The runner makes the runs and the commits, and the agent starts afresh from its notebook every eight turns.
