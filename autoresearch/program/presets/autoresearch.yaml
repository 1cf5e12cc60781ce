about: The default. Improve the best, with one repair after a crash, and every twenty experiments give five to a fresh strand.
omits: "The original has no strands, as with `policy: greedy`. The runner makes the runs and the commits, and the agent starts afresh from its notebook every eight turns."
policy: {name: greedy, fresh_every: 20}
