about: Five drafts; then debug a broken leaf half of the time, and otherwise improve the best.
omits: Drafts start from your baseline, not from an empty file. The runner reads the score, not a model.
policy: {name: tree, drafts: 5, debug: 0.5, debug_depth: 3}
conversation: 1
