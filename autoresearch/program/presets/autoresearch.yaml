about: The default. Improve the best, with one repair after a crash, and draft anew after twenty experiments with no keep.
omits: "The original never drafts, as with `policy: greedy`. The runner makes the runs and the commits, and the agent starts afresh from its notebook every eight turns."
policy: {name: greedy, draft_after: 20}
